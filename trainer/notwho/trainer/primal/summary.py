"""What training decided about fields, events and padding, in lines for the user."""

from notwho.model.fields import names_of
from notwho.model.schema import Model
from notwho.node.primal.learner import best_mask


def summarise(model: Model) -> list[str]:
    lines = []
    for name, chosen in model.fields.nodes.items() if model.fields else ():
        masks = [_words(mask) for mask in chosen.host_masks()]
        if len(set(masks)) == 1:
            lines.append(f"{name} to the host: {masks[0]}")
        else:
            lines.append(f"{name} to the host, from unsure to sure: {' | '.join(masks)}")
        if model.events is None:
            continue
        watch = model.events.nodes[name]
        if watch.asks:
            mask = best_mask(chosen.neighbours[0].tolist(), chosen.never)
            lines.append(f"{name} to {', '.join(watch.asks)}: {_words(mask)}")
        bands = (
            f"{channel.name} ±{band * channel.step:.3g} {channel.unit or ''}".strip()
            for channel, band in zip(model.node(name).channels, watch.band, strict=True)
        )
        lines.append(f"{name} finds normal at least: {', '.join(bands)}")
    if model.link:
        lines.append(f"Every link carries one frame of one size each {model.link.interval_ms} ms")
    return lines


def _words(mask: int) -> str:
    return ", ".join(names_of(mask)) or "no field"

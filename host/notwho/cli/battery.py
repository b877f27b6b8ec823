"""The table of what each mode would cost, which ends a training."""

from notwho.model import battery
from notwho.model.modes import mode_of, possible_modes
from notwho.model.schema import Model
from notwho.trainer.encoding import receive
from notwho.trainer.windows import Windows

from .output import print_table


def print_battery(model: Model, held_out: Windows) -> None:
    models, rates = possible_modes(model), battery.Rates()
    if "changes" in models and len(held_out):
        rates = battery.rates_of(model, receive(models["changes"], held_out).values())
    rows = []
    for mode, each in models.items():
        days = battery.battery_days(each, rates)
        life = f"{24 * days:.1f} hours" if days < 1 else f"{days:.1f} days"
        figures = [f"{battery.bytes_a_day(each, rates):,.0f}"]
        figures += [f"{battery.radio_share(each, rates):.1%}", life]
        if mode == "changes" and not len(held_out):
            figures = ["not known"] * 3
        rows.append([mode + " (this model)" * (mode == mode_of(model)), *figures])
    print_table(["Mode", "Bytes a day", "Radio on", "Estimated battery life"], rows)
    print(
        f"These are estimates, from data-sheet currents, for {model.reporters[0].name} on Wi-Fi "
        f"with a {battery.CELL_MAH} mAh cell. A development board draws more."
    )
    if "changes" in models and len(held_out):
        print(f"The held-out recordings have {3600 * rates.changes:.0f} changes an hour.")
    if len(models) > 1 and len(model.nodes) > 1:
        print("A head and its members keep their radios on in every mode.")

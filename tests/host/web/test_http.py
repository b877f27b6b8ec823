import json

import pytest
from prometheus_client.parser import text_string_to_metric_families

from notwho.host.events import Alarm
from notwho.model.site import audit_path
from tests.host.kit import Served, make_site, request
from tests.host.models import event_model, voting_model
from tests.support.waiting import wait_until

JSON = {"Content-Type": "application/json"}
TOKEN = "sixteen-letters-or-more"


@pytest.fixture
def alarmed(tmp_path):
    model = event_model()
    site = make_site(tmp_path, model, name='a "quoted"\nname')
    with Served(tmp_path) as host:
        node = host.sender(site.nodes[0], model)
        node.send(node.alarm(1, 5))
        [alarm] = wait_until(lambda: host.seen(Alarm))
        yield host, f"/api/sites/{site.id}", alarm


def test_feedback(alarmed):
    host, site, alarm = alarmed

    def post(body, name=alarm.id):
        return request(host.http_address, f"{site}/alarms/{name}/feedback", body, JSON)[0]

    assert [post(body) for body in ("", "[]", '{"verdict": "false"}', "[" * 4000)] == [400] * 4
    assert post(" " * 5000) == 413
    assert post('{"verdict": true}', "nobody-1") == 404
    assert host.get(site)["open_alarms"] == 1
    assert [post(json.dumps({"verdict": v})) for v in (False, False, True)] == [200, 200, 409]
    assert host.get(site)["open_alarms"] == 0
    assert [alarm["verdict"] for alarm in host.get(f"{site}/alarms")["alarms"]] == [False]


def test_a_nodes_open_alarms_are_judged_together_as_far_as_they_were_seen(tmp_path):
    model = event_model(("hall", "bath"))
    site = make_site(tmp_path, model)
    path = f"/api/sites/{site.id}"
    with Served(tmp_path) as host:
        hall, bath = (host.sender(node, model) for node in site.nodes)

        def raise_alarms(node, *numbers):
            node.send(*(node.alarm(number, number) for number in numbers))
            wait_until(lambda: len(host.seen(Alarm)) == numbers[-1])

        def post(alarm_id, body):
            route = f"{path}/alarms/{alarm_id}/feedback-through"
            return request(host.http_address, route, body, JSON)[:2]

        raise_alarms(bath, 1)
        raise_alarms(hall, 2, 3, 4)
        host.give_feedback(host.seen(Alarm)[2], True)
        _, seen = host.get(path)["open_by_node"]
        assert (seen["node"], seen["count"]) == ("hall", 2)
        raise_alarms(hall, 5)
        assert post(seen["last"], "{}")[0] == 400
        assert post("nobody-1", '{"verdict": false}')[0] == 404
        assert post(seen["last"], '{"verdict": false}') == (200, '{"judged": 2}')
        assert post(seen["last"], '{"verdict": true}') == (200, '{"judged": 0}')
        stored = host.get(f"{path}/alarms")["alarms"][::-1]
        assert [alarm["verdict"] for alarm in stored] == [None, False, True, False, None]


def test_another_page_can_neither_post_nor_read(alarmed):
    host, site, alarm = alarmed
    path, body = f"{site}/alarms/{alarm.id}/feedback", '{"verdict": false}'
    own = "http://{}:{}".format(*host.http_address)
    for headers, status in [
        (JSON | {"Origin": "http://elsewhere.invalid"}, 403),
        (JSON | {"Origin": "null"}, 403),
        (JSON | {"Origin": "http://127.0.0.1:1"}, 403),
        (JSON | {"Sec-Fetch-Site": "same-site"}, 403),
        (JSON | {"Host": "rebound.invalid", "Origin": "http://rebound.invalid"}, 403),
        ({"Content-Type": "text/plain"}, 415),
    ]:
        assert request(host.http_address, path, body, headers)[0] == status
    assert alarm.verdict is None
    assert request(host.http_address, site, headers={"Host": "127.0.0.1.invalid"})[0] == 403
    status, _, headers = request(host.http_address, path, body, JSON | {"Origin": own})
    assert status == 200 and "Access-Control-Allow-Origin" not in headers
    assert "frame-ancestors 'none'" in headers["Content-Security-Policy"]


def test_bad_questions_get_json_errors(alarmed):
    host, site, _ = alarmed
    for path, status in [
        ("/api/sites/nowhere", 404),
        ("/../site.json", 404),
        (f"{site}/timeline?seconds=nan", 400),
        (f"{site}/alarms?limit=-1", 400),
    ]:
        answer = request(host.http_address, path)
        assert answer[0] == status and json.loads(answer[1])["error"]


def test_metrics(alarmed):
    host, _, _ = alarmed
    families = text_string_to_metric_families(request(host.http_address, "/metrics")[1])
    samples = {sample.name: sample for family in families for sample in family.samples}
    assert samples["notwho_alarms_total"].value == samples["notwho_node_online"].value == 1
    assert samples["notwho_alarms_total"].labels["name"] == 'a "quoted"\nname'


def test_a_token_guards_all_data(tmp_path):
    site = make_site(tmp_path, voting_model())
    with Served(tmp_path, token=TOKEN) as host:

        def status(path, token=None):
            headers = {"Authorization": f"Bearer {token}"} if token else {}
            return request(host.http_address, path, headers={"Host": "hub.invalid", **headers})[0]

        for path in "/api/sites", f"/api/sites/{site.id}/timeline", "/metrics":
            assert [status(path, token) for token in (None, "é", TOKEN[:-1])] == [401] * 3
            assert status(path, TOKEN) == 200
        assert status("/healthz") == status("/") == 200


def test_only_this_models_audit_is_shown(tmp_path):
    [model] = make_site(tmp_path, voting_model()).models
    path = audit_path(tmp_path, model)
    path.parent.mkdir()
    audit = {"public": 0.9, "private": {"person": {"attack": 0.3, "floor": None}}}
    with Served(tmp_path) as host:
        assert "not been audited" in host.describe()["audit_note"]
        for text, words in [
            ("{", "cannot be read"),
            (json.dumps(audit | {"model": "0"}), "another"),
        ]:
            path.write_text(text)
            wait_until(lambda words=words: words in host.describe()["audit_note"])
            assert host.describe()["audit"] is None
            path.unlink()
        path.write_text(json.dumps(audit | {"model": model}))
        assert wait_until(lambda: host.describe()["audit"])["private"]["person"]["attack"] == 0.3

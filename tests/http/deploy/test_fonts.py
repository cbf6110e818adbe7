"""A minimal image may have no fonts."""

from deployment import needs_namespaces
from harness import noise
from harness.memory import after_mounts


@needs_namespaces
def test_a_machine_without_fonts_says_so_and_keeps_its_log_clean(start_server):
    hidden = "for d in /etc/fonts /usr/share/fonts; do [ ! -d $d ] || mount -t tmpfs none $d; done"
    server = start_server(devices=["cpu:0"], program=after_mounts(hidden))
    reply = server.op("text", noise(32, 32), text="a")
    assert "no fonts" in reply.problem(415, "unsupported_format")["detail"]
    assert all(line.startswith("{") for line in server.log().splitlines())

import re
from pathlib import Path

import pytest

from senonode.config import Peer, Settings, load_settings
from senonode.errors import SetupError

EXAMPLE = Path(__file__).parents[2] / "deploy" / "senonode.toml"


def load(tmp_path, text, **flags):
    (tmp_path / "s.toml").write_text(text)
    return load_settings(tmp_path / "s.toml", **flags)


def test_flags_override_variables_which_override_the_file(tmp_path, monkeypatch):
    monkeypatch.setenv("SENONODE_PORT", "2")
    monkeypatch.setenv("SENONODE_QUIET_SECONDS", "2")
    monkeypatch.setenv("SENONODE_PACS", "MY PACS@[::1]:104")
    monkeypatch.setenv("SENONODE_LIMITS__FRAMES", "2")
    text = "port = 1\nquiet_seconds = 1\nworkers = 1\n[limits]\nframes = 1\nnesting = 1"
    settings = load(tmp_path, text, port=3, workers=None)
    assert (settings.port, settings.quiet_seconds, settings.workers) == (3, 2, 1)
    assert (settings.limits.frames, settings.limits.nesting) == (2, 1)
    assert settings.routes["pacs"].address == Peer("MY PACS", "::1", 104)


def test_a_file_saved_by_notepad_reads_the_same(tmp_path):
    assert load(tmp_path, '\ufeffport = 104\r\n\r\npacs = "A@b:1"\r\n').port == 104


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("quiet_second = 3", "quiet_second: unknown key; did you mean quiet_seconds"),
        ("[limits]\nframe = 3", "limits.frame: unknown key; did you mean frames"),
        ("[limits]\nport = 3", "limits.port: this key belongs elsewhere"),
        ('[[destinations]]\nname = "a"\nadress = "A@b:1"', r"destinations\[1\].*adress: unknown"),
        ('pacs = "localhost:104"', "pacs: write it as AE@HOST:PORT"),
        ('ae_title = "MUCH_TOO_LONG_FOR_DICOM"', "ae_title: an AE title has 1 to 16"),
        ('pacs = "A@b:1"\n[[destinations]]\nname = "pacs"\naddress = "A@b:2"', "name of its own"),
        (
            '[[destinations]]\nname = "a"\nkind = "stow"\nurl = "http://b"\ntls = {}',
            "must start with https",
        ),
        ("port = ", "Cannot read the settings file .* Invalid value"),
        ("_env_file = 'x'", "_env_file: unknown key"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, message):
    with pytest.raises(SetupError, match=message):
        load(tmp_path, text)


def test_a_mistake_does_not_show_a_password(tmp_path):
    with pytest.raises(SetupError) as error:
        load(tmp_path, '[[destinations]]\nkind = "stow"\npasword = "hunter2"')
    assert "hunter2" not in str(error.value)


def test_the_default_is_loopback_and_other_addresses_need_senders(tmp_path):
    assert load_settings().host.is_loopback
    start = 'pacs = "A@b:1"\nhost = "0.0.0.0"\n'
    with pytest.raises(SetupError, match="allowed senders") as error:
        load(tmp_path, start).check_serving()
    example = str(error.value).split("\n\n")[1]
    load(tmp_path, start + example).check_serving()


def test_the_console_off_loopback_needs_tls_or_a_proxy(tmp_path):
    text = 'pacs = "A@b:1"\nhttp_host = "0.0.0.0"\nhttp_port = 1\n'
    with pytest.raises(SetupError, match="TLS or a declared proxy"):
        load(tmp_path, text).check_serving()
    load(tmp_path, text + 'http_proxies = ["127.0.0.9"]').check_serving()


def test_the_example_file_shows_every_key_and_its_default(tmp_path):
    (tmp_path / "file").touch()
    text = re.sub(r"(?m)^#(?=[a-z\[])", "", EXAMPLE.read_text())
    settings = load(tmp_path, re.sub(r"/etc/senonode/[\w.-]+", str(tmp_path / "file"), text))
    schema = Settings.model_json_schema()
    for part in (schema, *schema["$defs"].values()):
        for key in part.get("properties", ()):
            assert re.search(rf"(\b{key} =|\[{key}\])", text), key
    defaults = load_settings()
    for key in ("port", "quiet_seconds", "retention_days", "retry_days", "reserve_mb", "limits"):
        assert getattr(settings, key) == getattr(defaults, key)

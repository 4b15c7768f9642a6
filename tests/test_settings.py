import pytest

from chartsieve.domain.errors import ChartsieveError
from chartsieve.settings import load_settings
from chartsieve.streams.topics import Topics


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_lists_are_comma_separated_and_roles_nest(monkeypatch):
    monkeypatch.setenv("CHARTSIEVE_BROKERS", "a:1, b:2")
    monkeypatch.setenv("CHARTSIEVE_MODEL_URLS", "")
    monkeypatch.setenv("CHARTSIEVE_ROLES__CHECKER__URLS", "http://c:1,http://d:1/v1")

    settings = load_settings()

    assert (settings.brokers, settings.model_urls) == (["a:1", "b:2"], [])
    assert settings.roles["checker"].urls == ["http://c:1", "http://d:1/v1"]


def test_a_key_is_made_once_and_kept_private(tmp_path):
    secrets = {load_settings(data_dir=tmp_path / "data").secret for _ in range(2)}

    assert [len(secret) for secret in secrets] == [64]
    assert (tmp_path / "data/key").stat().st_mode & 0o077 == 0
    assert load_settings(key_file=tmp_path / "data/key", data_dir=tmp_path / "other").secret in secrets


@pytest.mark.parametrize(
    ("toml", "cause"),
    [
        ('policy = "strict"', "POLICY: Input should be 'guarded'"),
        ('polcy = "paper"', "POLCY: there is no such setting"),
        ('brokers = "kafka"', "give host:port"),
        ('model_urls = "http://me:sesame@vllm"', "no credentials"),
        ('key_file = "absent"', "KEY_FILE"),
        ('sasl_username = "me"\nsasl_password = "sesame"', "SECURITY_PROTOCOL must be"),
        ('security_protocol = "SASL_SSL"', "needs SASL_USERNAME"),
        ('[[sources]]\ntopic = "portal"\ntrust = "yes"', "SOURCES.0.TRUST"),
        ('[[sources]]\ntopic = "chartsieve.notes.sanitized"', "another use"),
        ("policy = ", "cannot read chartsieve.toml"),
    ],
)
def test_a_bad_setting_is_named_and_no_secret_is_quoted(toml, cause, tmp_path):
    (tmp_path / "chartsieve.toml").write_text(toml, "utf-8-sig")

    with pytest.raises(ChartsieveError, match=cause) as raised:
        Topics(load_settings())
    assert "sesame" not in str(raised.value)

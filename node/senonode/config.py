"""The node's settings. Flags override ``SENONODE_*`` variables, which override the TOML file."""

import difflib
import ipaddress
import math
import os
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    FilePath,
    HttpUrl,
    IPvAnyAddress,
    IPvAnyNetwork,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationError,
    model_validator,
)
from pydantic_core import ErrorDetails
from pydantic_settings import (
    BaseSettings,
    InitSettingsSource,
    NoDecode,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
)

from senonode.domain.kinds import ParcelKind
from senonode.domain.options import AnalysisOptions, DensityOptions, LesionOptions, Limits, Options
from senonode.domain.topics import Modality
from senonode.errors import SetupError


def _ae_title(text: str) -> str:
    if not re.fullmatch(r"[ -\[\]-~]{1,16}", text.strip()):
        raise ValueError("an AE title has 1 to 16 ASCII characters and no backslash")
    return text.strip()


BLANK_TITLE = "(blank)"
"""Stands for the AE title of a sender that gives none."""

AETitle = Annotated[str, AfterValidator(_ae_title)]
CallingTitle = Annotated[str, AfterValidator(lambda text: _ae_title(text.strip() or BLANK_TITLE))]
Modalities = tuple[Annotated[Modality, BeforeValidator(lambda text: str(text).upper())], ...]
Port = Annotated[int, Field(ge=0, le=65535)]


class Peer(NamedTuple):
    """A DICOM application entity, written ``AE@HOST:PORT``."""

    ae_title: str
    host: str
    port: int

    @classmethod
    def parse(cls, text: object) -> "Peer":
        """Read ``AE@HOST:PORT``. Raises ValueError."""
        if isinstance(text, cls):
            return text
        match = re.fullmatch(r"(.+)@\[?([^@\s\[\]]+)\]?:(\d+)", str(text).strip())
        if not match or not 0 < int(match[3]) <= 65535:
            raise ValueError("write it as AE@HOST:PORT, such as PACS@10.0.0.5:104")
        return cls(_ae_title(match[1]), match[2], int(match[3]))

    def __str__(self) -> str:
        return f"{self.ae_title}@{self.host}:{self.port}"


PeerAddress = Annotated[Peer, BeforeValidator(Peer.parse)]


class Sender(Options):
    """A title and the addresses from which it may send."""

    ae_title: CallingTitle
    address: IPvAnyNetwork


class ServerTLS(Options):
    """The files for a port that the node listens on."""

    certificate: FilePath
    key: FilePath
    client_ca: FilePath | None = None
    """When set, a client must show a certificate that this authority signed."""


class ClientTLS(Options):
    """The files for connections that the node opens."""

    ca: FilePath | None = None
    """The authority that signed the server's certificate; by default, the system's."""
    certificate: FilePath | None = None
    key: FilePath | None = None


SendMode = Literal["all", "signed", "none"]
"""Every result, only those that a reader has signed, or nothing."""
Doubt = Literal["borderline", "suspicious"]
"""The results that can be held back until they are signed."""


class _Destination(Options):
    """What every kind of destination has: a name, and the rules for what it is sent."""

    name: Annotated[str, Field(pattern=r"^[\w.-]{1,64}$")]
    senders: tuple[CallingTitle, ...] = ()
    called_ae_titles: tuple[AETitle, ...] = ()
    institutions: tuple[str, ...] = ()
    stations: tuple[str, ...] = ()
    modalities: Modalities = ()
    send: SendMode | None = None
    hold: tuple[Doubt, ...] | None = None
    max_age_days: PositiveFloat = math.inf
    timeout_seconds: PositiveFloat = 60
    tls: ClientTLS | None = None


class _ObjectDestination(_Destination):
    takes_objects: ClassVar[bool] = True

    objects: Annotated[tuple[Literal["sr", "cad", "summary"], ...], Field(min_length=1)] = (
        "sr",
        "cad",
        "summary",
    )
    sr_class: Literal["comprehensive", "comprehensive-3d"] = "comprehensive"
    rejection_notes: bool = False

    @property
    def kinds(self) -> tuple[ParcelKind, ...]:
        """What it is sent of a statement."""
        three_d = self.sr_class == "comprehensive-3d"
        kinds: list[ParcelKind] = [
            "sr3d" if kind == "sr" and three_d else kind for kind in self.objects
        ]
        return (*kinds, "rejection") if self.rejection_notes else tuple(kinds)


class DicomDestination(_ObjectDestination):
    """A Storage SCP."""

    kind: Literal["dicom"] = "dicom"
    address: PeerAddress


class StowDestination(_ObjectDestination):
    """A DICOMweb server."""

    kind: Literal["stow"]
    url: HttpUrl
    username: str | None = None
    password: SecretStr = SecretStr("")
    token: SecretStr | None = None

    @model_validator(mode="after")
    def _tls_is_used(self) -> Self:
        if self.tls and self.url.scheme != "https":
            raise ValueError("tls is set, so the url must start with https://")
        return self


class HL7Destination(_Destination):
    """A listener for HL7 v2 messages over MLLP."""

    takes_objects: ClassVar[bool] = False

    kind: Literal["hl7"]
    host: str
    port: Port
    application: str = ""
    facility: str = ""
    sending_application: str = "SENONODE"
    sending_facility: str = ""
    assigning_authority: str = ""
    observation_codes: dict[str, str] = Field(default_factory=dict)
    lay_summary: bool = False
    max_age_days: PositiveFloat = 30

    @property
    def kinds(self) -> tuple[ParcelKind, ...]:
        """What it is sent of a statement."""
        return ("hl7",)


Destination = Annotated[
    DicomDestination | StowDestination | HL7Destination,
    Field(discriminator="kind"),
    BeforeValidator(lambda value: {"kind": "dicom"} | value if isinstance(value, dict) else value),
]


class Reconciliation(Options):
    """Asking the archive for recent studies, and fetching those that are missing or incomplete."""

    archive: str | None = None
    """A DICOM destination's name, or ``AE@HOST:PORT``; by default, the only such destination."""
    method: Literal["move", "get"] = "move"
    modalities: Annotated[Modalities, Field(min_length=1)] = ("MG", "US")
    days: PositiveInt = 7
    every_minutes: PositiveFloat = 60
    per_hour: PositiveFloat = 600


class Settings(BaseSettings):
    """Every key is described in ``deploy/senonode.toml``."""

    model_config = SettingsConfigDict(
        env_prefix="SENONODE_", env_nested_delimiter="__", frozen=True, extra="forbid"
    )

    ae_title: AETitle = "SENONODE"
    breast_ae_titles: tuple[AETitle, ...] = ()
    host: IPvAnyAddress = ipaddress.IPv4Address("127.0.0.1")
    port: Port = 11112
    senders: tuple[Sender, ...] = ()
    tls: ServerTLS | None = None

    pacs: Annotated[PeerAddress | None, NoDecode] = None
    destinations: tuple[Destination, ...] = ()
    send: SendMode = "all"
    hold: tuple[Doubt, ...] = ()
    retry_days: PositiveFloat = 7
    reconcile: Reconciliation | None = None

    data_dir: Path = Path("senonode-data")
    spool_dir: Path | None = None
    database_url: SecretStr | None = None
    database_timeout_seconds: PositiveFloat = 15
    quiet_seconds: NonNegativeFloat = 30
    retention_days: NonNegativeFloat = 7
    reserve_mb: NonNegativeInt = 256
    workers: PositiveInt = min(os.cpu_count() or 1, 4)
    failover_seconds: PositiveFloat = 60

    http_host: IPvAnyAddress = ipaddress.IPv4Address("127.0.0.1")
    http_port: Port | None = None
    http_tls: ServerTLS | None = None
    http_proxies: tuple[IPvAnyNetwork, ...] = ()
    organization: Annotated[str, Field(min_length=1, max_length=64)] = "Unnamed organization"

    density: DensityOptions = DensityOptions()
    lesion: LesionOptions = LesionOptions()
    limits: Limits = Limits()

    @property
    def analysis(self) -> AnalysisOptions:
        """The settings that decide a result."""
        return AnalysisOptions(density=self.density, lesion=self.lesion, limits=self.limits)

    @property
    def spool_folder(self) -> Path:
        """Where images and reports are kept."""
        return (self.spool_dir or self.data_dir / "spool").absolute()

    @property
    def own_titles(self) -> set[str]:
        """The called AE titles that the node answers to: its own, and those that a rule names."""
        ruled = (title for each in self.destinations for title in each.called_ae_titles)
        return {self.ae_title, *self.breast_ae_titles, *ruled}

    @property
    def routes(self) -> dict[str, Destination]:
        """All destinations by name. ``pacs`` is short for a DICOM destination of that name."""
        pacs = [DicomDestination(name="pacs", address=self.pacs)] if self.pacs else []
        return {destination.name: destination for destination in (*pacs, *self.destinations)}

    @property
    def dicom_routes(self) -> dict[str, DicomDestination]:
        """The destinations that take DICOM associations, and so can be queried too."""
        routes = self.routes.items()
        return {name: each for name, each in routes if isinstance(each, DicomDestination)}

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        names = [destination.name for destination in self.destinations]
        if self.pacs:
            names.append("pacs")
        if len(set(names)) < len(names):
            raise ValueError("each destination needs a name of its own (--pacs takes 'pacs')")
        return self

    def check_serving(self) -> None:
        """Refuse settings under which a node would be open to strangers or report to no one."""
        if not self.host.is_loopback and not self.senders:
            raise SetupError(
                f"Listening on {self.host} needs a list of allowed senders. "
                "Add one entry for each to the settings file:\n\n"
                '[[senders]]\nae_title = "PACS"\naddress = "10.0.0.5"   # or "10.0.0.0/24"'
            )
        protected = self.http_host.is_loopback or self.http_tls or self.http_proxies
        if self.http_port is not None and not protected:
            raise SetupError(
                f"The console on {self.http_host} needs TLS or a declared proxy. Add\n\n"
                '[http_tls]\ncertificate = "console.crt"\nkey = "console.key"\n\n'
                'or name the proxy that provides TLS: http_proxies = ["10.0.0.9"]'
            )
        if not self.routes and self.send != "none":
            raise SetupError(
                "Reports have nowhere to go. Give --pacs AE@HOST:PORT, "
                "or add [[destinations]] to the settings file."
            )


def load_settings(config_file: Path | None = None, **flags: object) -> Settings:
    """Read the settings. A flag that is ``None`` was not given. Raises SetupError."""
    config_file = config_file or Path(os.environ.get("SENONODE_CONFIG", ""))
    try:
        text = config_file.read_text("utf-8-sig") if config_file.name else ""
        stored = tomllib.loads(text)
    except (OSError, ValueError) as error:
        raise SetupError(f"Cannot read the settings file {config_file}: {error}") from None

    class Layered(Settings):
        @classmethod
        def settings_customise_sources(
            cls, settings_cls: type[BaseSettings], *_: Any, **sources: PydanticBaseSettingsSource
        ) -> tuple[PydanticBaseSettingsSource, ...]:
            return (
                sources["init_settings"],
                sources["env_settings"],
                InitSettingsSource(settings_cls, stored),
            )

    given: dict[str, Any] = {name: value for name, value in flags.items() if value is not None}
    try:
        return Layered(**given)
    except ValidationError as error:
        problems = "\n".join(f"  {_explain(problem)}" for problem in error.errors())
        raise SetupError(f"The settings are wrong:\n{problems}") from None
    except SettingsError as error:
        raise SetupError(f"A SENONODE_ variable that holds a list needs JSON: {error}") from None


def _explain(problem: ErrorDetails) -> str:
    """Name the key and the cause, but never the value, which may be a password."""
    key = "".join(
        f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in problem["loc"]
    ).lstrip(".")
    if problem["type"] != "extra_forbidden":
        return f"{key or 'settings'}: {problem['msg'].removeprefix('Value error, ')}"
    known = Settings.model_json_schema()
    keys = {
        name for part in (known, *known["$defs"].values()) for name in part.get("properties", ())
    }
    typed = str(problem["loc"][-1])
    if typed in keys:
        return f"{key}: this key belongs elsewhere; plain keys go above the first [table]"
    near = difflib.get_close_matches(typed.lower(), keys, n=1)
    return f"{key}: unknown key" + (f"; did you mean {near[0]}?" if near else "")

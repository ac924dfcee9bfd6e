"""The connection that a dbt project already has, from its profiles.yml."""

from base64 import b64decode
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from jinja2 import StrictUndefined, TemplateError
from jinja2.sandbox import SandboxedEnvironment

from drift_watch.core.decoding import read_text
from drift_watch.core.errors import DriftWatchError, missing_extra, unknown
from drift_watch.warehouse.adapters.dbt_variables import dbt_option, template_variable

_MAX_BYTES = 2_000_000
_BOTH = ("host", "port", "user", "password")
_TLS = ("sslmode", "sslcert", "sslkey", "sslrootcert")
_SESSION = ("account", "role", "warehouse", "database", "schema", "authenticator", "token")
# dbt's name for each setting, and the driver's.
_POSTGRES = {name: name for name in (*_BOTH, *_TLS, "dbname", "connect_timeout")}
_POSTGRES |= {"pass": "password", "database": "dbname"}
_SNOWFLAKE = {name: name for name in (*_BOTH, *_SESSION, "protocol")}
_SNOWFLAKE |= {"private_key_path": "private_key_file"}
_SERVER = ("type", "host", "port", "account")
_IN_A_SERVER = ("dbname", "database", "schema")


class DbtLocation(NamedTuple):
    project_dir: Path
    profiles_dir: Path | None = None
    profile: str | None = None
    target: str | None = None


class DbtTarget(NamedTuple):
    kind: str
    settings: dict[str, Any]  # for its driver; for DuckDB, the `path`

    def __repr__(self) -> str:
        return f"Target({self.kind})"  # the settings hold secrets


def read_target(where: DbtLocation) -> DbtTarget:
    """Chosen as dbt chooses it, when dagster-dbt starts it in the project's folder."""
    file, target, output = _chosen(where, {})
    kind = _rendered(output.get("type"), file)

    def given(names: dict[str, str]) -> dict[str, Any]:
        rendered = {
            ours: _rendered(output.get(dbts), file)
            for dbts, ours in names.items()
            if dbts in output
        }
        return {name: value for name, value in rendered.items() if value not in (None, "")}

    if kind == "duckdb":
        path = str(given({"path": "path"}).get("path", ":memory:"))
        if path.startswith((":memory:", "md:")):
            raise DriftWatchError(f"{file}: the DuckDB of target {target!r} is not a local file.")
        return DbtTarget(kind, {"path": where.project_dir / Path(path).expanduser()})
    if kind == "postgres":
        role = given({"role": "role"}).get("role")
        options = {"options": f"-c role={role}"} if role else {}
        return DbtTarget(kind, {"connect_timeout": 10} | given(_POSTGRES) | options)
    if kind == "snowflake":
        key = given({"private_key": "key", "private_key_passphrase": "phrase"})
        try:
            return DbtTarget(
                kind, given(_SNOWFLAKE) | _private_key(key.get("key"), key.get("phrase"))
            )
        except ImportError:
            raise missing_extra("snowflake") from None
        except (ValueError, TypeError):
            raise DriftWatchError(f"{file}: its private key cannot be read.") from None
    raise DriftWatchError(
        f"{file}: target {target!r} is {kind}. Profiles run on DuckDB, Postgres and Snowflake"
        " from a dbt profile, and on Spark from a `warehouse.resource`."
    )


def builds_elsewhere(read: DbtLocation, used: DbtLocation, options: Mapping[str, str]) -> bool:
    """Whether `used`, with these options on dbt's command line, is another database or schema.

    Another project need only share the server or the file, as its manifest names its tables.
    """
    settings = _SERVER + (_IN_A_SERVER if used.project_dir == read.project_dir else ())

    def place(where: DbtLocation, options: Mapping[str, str]) -> list[object]:
        file, _, output = _chosen(where, options)
        path = _rendered(output.get("path"), file)
        path = path and (where.project_dir / Path(path).expanduser()).resolve()
        return [path, *(_rendered(output.get(setting), file) for setting in settings)]

    try:
        return place(used, options) != place(read, {})
    except DriftWatchError:  # so nothing shows that it is the same
        return True


def _chosen(where: DbtLocation, options: Mapping[str, str]) -> tuple[Path, str, dict[str, Any]]:
    """The file of profiles, and the name and settings of the target in it."""
    folder = options.get("--profiles-dir")
    file = where.project_dir / folder / "profiles.yml" if folder else _profiles_file(where)
    project = where.project_dir / (dbt_option("PROJECT_DIR", where.project_dir.resolve()) or "")
    name = (
        options.get("--profile", where.profile)
        or dbt_option("PROFILE")
        or _rendered(_read(project / "dbt_project.yml").get("profile"), file)
    )
    profile = _entry(_read(file), "profile", name, file)
    target = (
        options.get("--target", where.target)
        or dbt_option("TARGET")
        or _rendered(profile.get("target", "default"), file)
    )
    return file, target, _entry(profile.get("outputs"), "target", target, file)


def _profiles_file(where: DbtLocation) -> Path:
    # A DbtProject names its own folder unless it is given another, with a profile there or not.
    own = where.project_dir / "profiles.yml"
    is_unset = where.profiles_dir == where.project_dir and not own.is_file()
    if folder := dbt_option("PROFILES_DIR", None if is_unset else where.profiles_dir):
        return where.project_dir / folder / "profiles.yml"
    return own if own.is_file() else Path.home() / ".dbt" / "profiles.yml"


def _private_key(key: str | None, phrase: str | None) -> dict[str, Any]:
    if not key:
        return {"private_key_file_pwd": phrase} if phrase else {}
    from cryptography.hazmat.primitives import serialization  # the connector depends on it

    password = phrase.encode() if phrase else None
    if key.startswith("-"):
        return {"private_key": serialization.load_pem_private_key(key.encode(), password)}
    return {"private_key": serialization.load_der_private_key(b64decode(key), password)}


def _read(file: Path) -> dict[str, Any]:
    try:
        data = yaml.safe_load(read_text(file, _MAX_BYTES))
    except yaml.YAMLError as error:  # its own message would quote the line, secret or not
        mark = getattr(error, "problem_mark", None)
        line = f", line {mark.line + 1}" if mark else ""
        raise DriftWatchError(f"{file}{line}: this is not valid YAML.") from None
    return data if isinstance(data, dict) else {}


def _entry(entries: object, what: str, name: object, file: Path) -> dict[str, Any]:
    known = entries if isinstance(entries, dict) else {}
    if not isinstance(entry := known.get(name), dict):
        raise DriftWatchError(f"{file}: {unknown(what, str(name), map(str, known))}")
    return entry


def _rendered(value: Any, file: Path) -> Any:
    def env_var(name: str, default: str | None = None) -> str:
        found = template_variable(name)
        if found is None and (found := default) is None:
            raise DriftWatchError(f"{file}: it needs the environment variable {name}.")
        return found

    if not isinstance(value, str):
        return value
    jinja = SandboxedEnvironment(undefined=StrictUndefined)
    jinja.filters |= dict.fromkeys(("as_text", "as_number", "as_bool", "as_native"), lambda v: v)
    try:
        return jinja.from_string(value).render(env_var=env_var)
    except TemplateError:
        raise DriftWatchError(f"{file}: a value uses more of Jinja than env_var().") from None

"""Reading ODCS 3.0: its rules in the form of later versions, and its JSON Schema.

Only the latest schema is packaged, so that of 3.0 is derived from it.
"""

from copy import deepcopy
from typing import Any

from drift_watch.core.records import Json
from drift_watch.core.yaml_file import BOOLEANS, PlainScalar

_LATER_METRICS = ("rowCount", "nullValues", "missingValues", "invalidValues", "duplicateValues")
_METRICS = {
    "duplicateCount": "duplicateValues",
    "validValues": "invalidValues",
    "nullCheck": "nullValues",
    **{metric: metric for metric in _LATER_METRICS},
}
# Keys added after 3.0, by definition. Where 3.0 takes any key, those read here keep their type.
_LATER_KEYS = {
    "CustomProperty": ("id", "description", "vendor"),
    "DataQuality": ("id",),
    "Pricing": ("id",),
    "Role": ("id",),
    "SchemaBaseProperty": ("enum", "relationships", "semanticType"),
    "SchemaElement": ("id", "deprecated", "synonyms"),
    "SchemaObject": ("relationships", "context"),
    "Server": ("id",),
    "ServiceLevelAgreementProperty": (
        *("id", "description", "schedule", "scheduler", "authoritativeDefinitions"),
    ),
    "SupportItem": ("id", "customProperties"),
    "TeamMember": ("id", "tags", "customProperties", "authoritativeDefinitions"),
}
_LATER_TYPES = {"timestamp", "time", "map", "vector"}
_LATER_SERVERS = {
    *("btrieve", "exasol", "fastobjects", "hana", "hive", "iceberg", "impala", "ingres", "poet"),
    *("teradata", "vectorwise", "versant", "zen"),
}


def modernised(document: Json) -> Json:
    """Return a copy with 3.0's quality rules and bounds written as later versions write them."""
    document = deepcopy(document)
    for each in _listed(document.get("schema")):
        _modernise(each)
    return document


def _modernise(element: Any) -> None:
    """Rewrite an object or a property, and all inside it, in place."""
    if not isinstance(element, dict):
        return
    for rule in _listed(element.get("quality")):
        is_of_a_library = isinstance(rule, dict) and rule.get("type", "library") == "library"
        if is_of_a_library and "rule" in rule and "metric" not in rule:
            _modernise_rule(rule)
    options = element.get("logicalTypeOptions")
    for flag, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        is_flag = isinstance(options, dict) and str(options.get(flag)).lower() in BOOLEANS
        if options and is_flag and BOOLEANS[options.pop(flag).lower()] and bound in options:
            options[flag] = options.pop(bound)
    for part in (*_listed(element.get("properties")), element.get("items")):
        _modernise(part)


def _modernise_rule(rule: Json) -> None:
    if metric := _METRICS.get(str(rule["rule"])):
        rule["metric"] = metric
        if "validValues" in rule:
            rule["arguments"] = {"validValues": rule.pop("validValues")}
        if metric != "rowCount" and not any(key.startswith("must") for key in rule):
            rule["mustBe"] = PlainScalar("0")
    else:  # the name of a rule in some other tool's library
        rule |= {"type": "text", "name": rule.get("name", rule["rule"])}


def _listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def as_of_3_0(schema: Json) -> None:
    """Turn the latest schema, in place, into that of 3.0.2 (which fixed 3.0.0 and 3.0.1)."""
    definitions = schema["$defs"]
    for name, keys in _LATER_KEYS.items():
        _drop_keys(definitions[name], *keys)
        if not name.startswith("Schema"):
            _allow_other_keys(definitions[name])
    links = definitions["AuthoritativeDefinitions"]["items"]
    _drop_keys(links, "id", "description")
    _allow_other_keys(links)
    _drop_keys(schema, "context")
    schema["required"].append("status")
    schema["properties"]["team"] = {"type": "array", "items": {"$ref": "#/$defs/TeamMember"}}
    del definitions["CustomProperty"]["required"], definitions["TeamMember"]["required"]
    definitions["SupportItem"]["required"].append("url")
    _properties(definitions["SchemaBaseProperty"])
    _quality(definitions)
    _servers(definitions)


def _properties(base: Json) -> None:
    kinds = base["properties"]["logicalType"]
    kinds["enum"] = [kind for kind in kinds["enum"] if kind not in _LATER_TYPES]
    for terms in (branch["then"] for branch in base["allOf"] if "then" in branch):
        _drop_keys(terms, "map")
        options = terms["properties"].get("logicalTypeOptions", {}).get("properties", {})
        for flag in options.keys() & {"exclusiveMinimum", "exclusiveMaximum"}:
            options[flag] = {"type": "boolean"}


def _quality(definitions: Json) -> None:
    """A rule is of the library unless it says otherwise, and need not compare anything."""
    definitions["DataQuality"]["allOf"][0]["if"] = {"properties": {"type": {"const": "library"}}}
    library = definitions["DataQualityLibrary"]
    for comparison in definitions["DataQualityOperators"]["anyOf"]:
        library["properties"] |= comparison["properties"]
    library["required"] = ["rule"]
    del library["allOf"], definitions["DataQualitySql"]["allOf"]


def _servers(definitions: Json) -> None:
    kinds, sources = definitions["Server"]["properties"]["type"], definitions["ServerSource"]
    kinds["enum"] = [kind for kind in kinds["enum"] if kind not in _LATER_SERVERS]
    definitions["Port"] = {"type": "integer"}
    for source in (each for each in sources.values() if isinstance(each, dict)):
        _drop_keys(source, "encoding", "workgroup")
    _drop_keys(sources["CustomServer"], "stream")
    sources["AthenaServer"]["required"].append("stagingDir")
    for name in ("AzureServer", "S3Server", "SftpServer"):
        sources[name]["properties"]["format"]["enum"] = ["parquet", "delta", "json", "csv"]
        sources[name]["properties"]["delimiter"]["enum"] = ["new_line", "array"]


def _drop_keys(definition: Json, *keys: str) -> None:
    for key in keys:
        definition.get("properties", {}).pop(key, None)


def _allow_other_keys(definition: Json) -> None:
    definition.pop("additionalProperties", None)
    definition.pop("unevaluatedProperties", None)

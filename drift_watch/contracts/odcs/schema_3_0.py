"""The JSON Schema of ODCS 3.0, derived from the latest, which is the only one that is packaged."""

from typing import Any

Json = dict[str, Any]

# By definition. Where 3.0 takes any key, a later one that is read here keeps its type.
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


def as_of_3_0(schema: Json) -> None:
    """In place. It becomes that of 3.0.2, which only corrected those of 3.0.0 and 3.0.1."""
    definitions = schema["$defs"]
    for name, keys in _LATER_KEYS.items():
        _without(definitions[name], *keys)
        if not name.startswith("Schema"):
            _open(definitions[name])
    links = definitions["AuthoritativeDefinitions"]["items"]
    _without(links, "id", "description")
    _open(links)
    _without(schema, "context")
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
        _without(terms, "map")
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
        _without(source, "encoding", "workgroup")
    _without(sources["CustomServer"], "stream")
    sources["AthenaServer"]["required"].append("stagingDir")
    for name in ("AzureServer", "S3Server", "SftpServer"):
        sources[name]["properties"]["format"]["enum"] = ["parquet", "delta", "json", "csv"]
        sources[name]["properties"]["delimiter"]["enum"] = ["new_line", "array"]


def _without(definition: Json, *keys: str) -> None:
    for key in keys:
        definition.get("properties", {}).pop(key, None)


def _open(definition: Json) -> None:
    definition.pop("additionalProperties", None)
    definition.pop("unevaluatedProperties", None)

"""Holds the fake GitHub's answers, and the adapter's requests, to GitHub's published OpenAPI description."""

import json
import re
from functools import cache
from pathlib import Path

import pytest
from openapi_schema_validator import OAS30Validator

DESCRIPTION = Path(__file__).parents[2] / ".tools/node_modules/@octokit/openapi/generated/api.github.com.json"
_BLANK = {"string": "", "integer": 0, "number": 0, "boolean": False, "array": [], "object": {}}


@cache
def _description():
    return json.loads(DESCRIPTION.read_bytes())


def require_description():
    if not DESCRIPTION.exists():
        pytest.skip("GitHub's OpenAPI description is not installed: npm install --prefix .tools @octokit/openapi")


def _resolved(node):
    while "$ref" in node:
        *_, kind, name = node["$ref"].split("/")
        node = _description()["components"][kind][name]
    return node


@cache
def _templates():
    """Those with the most fixed words first, so that /issues/comments is not read as an issue's number."""
    paths = sorted(_description()["paths"], key=lambda path: path.count("{"))
    return [(path, re.compile(re.sub(r"\{[^}]+}", "[^/]+", path))) for path in paths]


@cache
def operation(method, path):
    template = next((template for template, pattern in _templates() if pattern.fullmatch(path)), None)
    return _description()["paths"].get(template, {}).get(method.lower())


def _faults(value, schema):
    if told_by := schema.get("discriminator"):
        schema = {"$ref": told_by["mapping"][value[told_by["propertyName"]]]}
    validator = OAS30Validator(schema | {"components": _description()["components"]})
    # The description marks an enum as nullable without listing null in it.
    errors = [
        each for each in validator.iter_errors(value) if each.instance is not None or not each.schema.get("nullable")
    ]
    return [f"{error.json_path}: {error.message[:200]}" for error in errors]


def request_faults(called, query, fields):
    parameters = {each["name"]: each for each in map(_resolved, called.get("parameters", []))}
    faults = [f"parameter {name}" for name in query if parameters.get(name, {}).get("in") != "query"]
    for name in query.keys() & parameters.keys():
        schema = _resolved(parameters[name]["schema"])
        faults += _faults(int(query[name]) if schema["type"] == "integer" else query[name], schema)
    if "requestBody" in called:
        schema = _resolved(called["requestBody"]["content"]["application/json"]["schema"])
        faults += _faults(fields, schema) + [f"field {name}" for name in fields if name not in schema["properties"]]
    return faults


def answer(called, status, value):
    """The value with every required field that the fake leaves out, and what is wrong with it."""
    schema, faults = _resolved(called["responses"][str(status)])["content"]["application/json"]["schema"], []
    value = _completed(value, schema, faults)
    return value, faults + _faults(value, schema)


def _completed(value, schema, faults):
    schema = _resolved(schema)
    if isinstance(value, list):
        return [_completed(each, schema["items"], faults) for each in value]
    if not isinstance(value, dict):
        return value
    if told_by := schema.get("discriminator"):
        return _completed(value, {"$ref": told_by["mapping"][value[told_by["propertyName"]]]}, faults)
    for kind in ("oneOf", "anyOf"):
        if kind in schema:
            choices = [_resolved(each) for each in schema[kind]]
            fitting = (each for each in choices if _names(each) >= value.keys() and _is_of_type(value, each))
            return _completed(value, next(fitting, choices[0]), faults)
    parts = [schema, *map(_resolved, schema.get("allOf", []))]
    properties = {name: each for part in parts for name, each in part.get("properties", {}).items()}
    faults += [f"invented field {name}" for name in value if name not in properties]
    required = {name: _blank(properties[name]) for part in parts for name in part.get("required", [])}
    return {name: _completed(each, properties.get(name, {}), faults) for name, each in (required | value).items()}


def _names(schema):
    return {name for part in [schema, *map(_resolved, schema.get("allOf", []))] for name in part.get("properties", {})}


def _is_of_type(value, schema):
    parts = [schema, *map(_resolved, schema.get("allOf", []))]
    kinds = [part["properties"]["type"].get("enum") for part in parts if "type" in part.get("properties", {})]
    return all(not kind or value.get("type") in kind for kind in kinds)


def _blank(schema):
    schema = _resolved(schema)
    if schema.get("nullable") and "enum" not in schema:
        return None
    if choices := schema.get("oneOf") or schema.get("anyOf"):
        return _blank(choices[0])
    return schema["enum"][0] if "enum" in schema else _BLANK[schema.get("type", "object")]

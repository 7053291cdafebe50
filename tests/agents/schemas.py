"""Short ways to write schemas, and random schemas, each built around a valid value so that none may be refused."""

from jsonschema import Draft202012Validator, FormatChecker
from jsonschema.validators import validator_for

NAMES = ["name", "city", "count", "tags", "id", "a", "b", "x-1", "naïve", 'say "hi"', "price", "when"]
PATTERNED = [
    ("AB-1234", r"^[A-Z]{2}-\d{4}$"),
    ("#a0b1c2", r"^#[0-9a-f]{6}$"),
    ("v1.20.3", r"^v\d+\.\d+\.\d+$"),
    ("some-long-slug", r"^[a-z]+(-[a-z]+)*$"),
    ("xx needle yy", "needle"),
    ("Passw0rd!", r"^(?=.*[A-Z])(?=.*\d)(?=.*[!#]).{8,}$"),
    ("你好", "^[\u4e00-\u9fa5]+$"),
    ('a"b\\c', r'^a"b\\c$'),
    ("+4915112345678", r"^\+[1-9]\d{7,14}$"),
]
FORMATTED = [("2024-02-29", "date"), ("a@example.com", "email"), ("10.0.0.1", "ipv4")]


def random_schema(random):
    definitions = {}
    value = _object(random, 0)
    schema = _around(random, value, definitions, logic=2)
    schema = {"type": "object", "allOf": [schema], "$defs": definitions}
    assert Draft202012Validator(schema).is_valid(value)
    return schema


def _value(random, depth):
    kinds = ["integer", "number", "string", "string", "other"] + ["array", "object"] * (depth < 3)
    match random.choice(kinds):
        case "integer":
            return random.choice([0, 1, -7, 42, 360, 10**12])
        case "number":
            return random.choice([0.5, -2.25, 1e-3, 1234.75])
        case "string":
            return random.choice(["", "x", "word " * 12, *dict(PATTERNED), *dict(FORMATTED)])
        case "array":
            return [_value(random, depth + 1) for _ in range(random.randrange(4))]
        case "object":
            return _object(random, depth + 1)
    return random.choice([True, False, None])


def _object(random, depth):
    return {name: _value(random, depth) for name in random.sample(NAMES, random.randrange(1, 5))}


def _around(random, value, definitions, logic):
    def about(item):
        return _around(random, item, definitions, logic - 1)

    def against():
        schema = about(_value(random, 2))
        return False if Draft202012Validator({**schema, "$defs": definitions}).is_valid(value) else schema

    match random.randrange(16) if logic > 0 else None:
        case 0:
            return {"anyOf": random.sample([about(value), about(_value(random, 2))], 2)}
        case 1:
            return {"oneOf": random.sample([about(value), against()], 2)}
        case 2:
            return {"allOf": [about(value), about(value)]}
        case 3:
            return {"allOf": [about(value)], "not": against()}
        case 4:
            return {"if": about(value), "then": about(value), "else": against()}
        case 5:
            return {"if": against(), "then": against(), "else": about(value)}
        case 6:
            target = about(value)
            definitions[name := f"d{len(definitions)}"] = target
            return {"$ref": f"#/$defs/{name}"}
        case 7:
            return {"enum": [_value(random, 2), value]}
    schema, optional = _keywords(random, value, lambda item: _around(random, item, definitions, logic))
    return schema | {keyword: setting for keyword, setting in optional.items() if random.random() < 0.4}


def _keywords(random, value, about):
    """Keywords that the schema gets, and keywords that it may get."""

    def sizes(of):
        return {f"min{of}": max(0, len(value) - random.randrange(3)), f"max{of}": len(value) + random.randrange(3)}

    if value is None or isinstance(value, bool):
        return {"type": "null" if value is None else "boolean"}, {"const": value}
    if isinstance(value, int | float):
        return {"type": "integer" if isinstance(value, int) else "number"}, {
            "minimum": value - random.choice([0, 1, 100]),
            "maximum": value + random.choice([0, 1, 100]),
            "exclusiveMinimum": value - random.choice([0.125, 5]),
            "exclusiveMaximum": value + random.choice([0.125, 5]),
            "multipleOf": abs(value) or 7,
        }
    if isinstance(value, str):
        special = {"pattern": dict(PATTERNED).get(value), "format": dict(FORMATTED).get(value)}
        return {"type": "string"} | {key: item for key, item in special.items() if item}, sizes("Length")
    if isinstance(value, list):
        optional = sizes("Items") | {"uniqueItems": Draft202012Validator({"uniqueItems": True}).is_valid(value)}
        if value:
            optional["contains"] = about(random.choice(value))
        if value and random.random() < 0.5:
            return {"type": "array", "items": {"anyOf": [about(item) for item in value]}}, optional
        return {"type": "array", "prefixItems": [about(item) for item in value] or [True]}, optional | {"items": False}
    names = list(value)
    schema = {"type": "object", "properties": {name: about(item) for name, item in value.items()}}
    return schema | {"required": random.sample(names, random.randrange(len(names) + 1))}, sizes("Properties") | {
        "additionalProperties": False,
        "unevaluatedProperties": False,
        "dependentRequired": {names[0]: names[1:]},
        "patternProperties": {"^opt_[a-z]+$": {"type": "integer"}},
        "propertyNames": {"maxLength": 8},
    }


def string(**keywords):
    return {"type": "string", **keywords}


def integer(**keywords):
    return {"type": "integer", **keywords}


def array(items, **keywords):
    return {"type": "array", "items": items, **keywords}


def record(**properties):
    return {"type": "object", "properties": properties, "required": list(properties)}


def ref(name):
    return {"$ref": f"#/$defs/{name}"}


def validate(value, schema):
    """By jsonschema as it comes, with formats checked."""
    validator = validator_for(schema, default=Draft202012Validator)
    validator(schema, format_checker=FormatChecker()).validate(value)

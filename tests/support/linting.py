"""Tools in which lint finds nothing, to be spoilt one thing at a time."""

# pytester would forget these after each test, and they would be imported again.
import misroute.linting.view  # noqa: F401

ID = {"type": "string", "description": "The product's id, such as A100."}
DESCRIPTION = "Get the price and the stock level of one product."


def closed(**properties):
    required = list(properties)
    schema = {"type": "object", "properties": properties, "required": required}
    return schema | {"additionalProperties": False}


def sound(name="get_inventory", description=DESCRIPTION, *, schema=None, keys=None, **properties):
    """`schema` is merged into the top level of the schema, and `keys` into the tool."""
    parameters = closed(**(properties or {"product_id": ID})) | (schema or {})
    return {"name": name, "description": description, "parameters": parameters, **(keys or {})}


def described(description, type="string", **keywords):
    return {"type": type, "description": description, **keywords}


def findings(project, *args):
    """Also checks that errors, and only errors, make the command fail."""
    output = project.misroute("lint", *args, "--format", "json")
    assert output.status != 2, output.err
    found = output.json["findings"]
    assert output.status == any(finding["severity"] == "error" for finding in found)
    return found


def rules(found):
    return sorted(finding["rule"] for finding in found)

"""What an import statement binds."""

import ast


def imported(node: ast.Import | ast.ImportFrom, package: str = "") -> dict[str, str]:
    """The names that an import in that package binds, each with its dotted name."""
    names = {}
    for alias in node.names:
        if isinstance(node, ast.ImportFrom):
            above = package.split(".")[: package.count(".") + 2 - node.level] if node.level else []
            module = [*above, *filter(None, [node.module])]
            names[alias.asname or alias.name] = ".".join([*module, alias.name])
        else:
            name = alias.asname or alias.name.partition(".")[0]
            names[name] = alias.name if alias.asname else name
    return names

"""The shape of the package: its imports, and its description in the docs."""

import graphlib

import pytest
from support.running import ROOT


def test_no_modules_import_each_other_even_inside_functions():
    grimp = pytest.importorskip("grimp")
    graph = grimp.build_graph("wicexp", exclude_type_checking_imports=True, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(imports) > 100
    graphlib.TopologicalSorter(imports).prepare()  # This raises an error that lists any cycle.


def test_the_architecture_lists_every_package_and_every_kind_of_model():
    page = (ROOT / "CONTRIBUTING.md").read_text()
    packages = [*ROOT.glob("wicexp/*/__init__.py"), *ROOT.glob("wicexp/models/*/__init__.py")]
    assert [path.parent.name for path in packages if f"`{path.parent.name}/`" not in page] == []

import re
import runpy

from tests.helpers import ROOT


def test_domain_wise_contrast_forgets_the_domain_that_simclr_keeps(tmp_path, capsys):
    runpy.run_path(str(ROOT / "examples/toy_3d.py"))["main"](tmp_path / "toy.png")
    simclr, domain_wise = re.findall(r"(\d+)% of neighbours share the class, and (\d+)%", capsys.readouterr().out)
    assert int(simclr[1]) > 90
    assert int(domain_wise[0]) > 90
    assert int(domain_wise[1]) < 70
    assert (tmp_path / "toy.png").read_bytes().startswith(b"\x89PNG")

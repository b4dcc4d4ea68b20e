"""Open a page with AppTest, and check what it drew and exported."""

import base64
import json
from dataclasses import dataclass, field
from unittest import mock

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from streamlit.testing.v1 import AppTest
from streamlit.util import calc_hash

from smootherlab.assets import ROOT
from smootherlab.ui.show import exports


def named_figure(element):
    """The name and JSON of a chart; None for any other element."""
    if element.type == "bidi_component":
        sent = json.loads(element.proto.json)
        if sent.get("kind") in ("chart", "revision"):
            return sent["name"], json.loads(sent["content"])["figure"]
    return None


def decoded(node):
    """Plotly's base64 record as an array; anything else as it is."""
    if not (isinstance(node, dict) and "bdata" in node):
        return node
    flat = np.frombuffer(base64.b64decode(node["bdata"]), node["dtype"])
    return flat.reshape([int(size) for size in node.get("shape", "-1").split(",")])


def assert_alike(ours, theirs, where=""):
    """Two figures' JSON, up to rounding."""
    ours, theirs = decoded(ours), decoded(theirs)
    if isinstance(ours, np.ndarray | float) or isinstance(theirs, np.ndarray):
        ours, theirs = np.asarray(ours, float), np.asarray(theirs, float)
        room = 1e-3 * np.nanmax(np.abs(ours), initial=1e-6)
        np.testing.assert_allclose(ours, theirs, atol=room, err_msg=where)
    elif isinstance(ours, dict | list):
        assert len(ours) == len(theirs), where
        for key in ours if isinstance(ours, dict) else range(len(ours)):
            assert_alike(ours[key], theirs[key], f"{where}.{key}")
    else:
        assert ours == theirs, where


@dataclass
class Page:
    app: AppTest
    exports: dict = field(default_factory=dict)  # name: (table, code)

    def run(self):
        """Run the script again, such as after `page.slider("Noise").set_value(0.3)`."""
        real, self.exports = exports.export, {}

        def record(name, data, code, *rest, **options):
            self.exports[name] = (data, code)
            real(name, data, code, *rest, **options)

        with (
            mock.patch.object(exports, "export", record),
            mock.patch("smootherlab.ui.show.page.FIRST_DRAFT", None),  # whole figures at once
        ):
            self.app.run()
        assert not self.app.exception, self.app.exception[0].message
        assert not self.app.error, self.app.error[0].value
        return self

    def slider(self, label):
        return next(s for s in [*self.app.slider, *self.app.select_slider] if s.label == label)

    @property
    def charts(self):
        """Each chart's JSON, once Plotly has found every property valid."""
        specs = list(dict(filter(None, map(named_figure, self.app.main))).values())
        for spec in specs:
            go.Figure(spec)
        return specs

    @property
    def text(self):
        app = self.app
        elements = [*app.markdown, *app.caption, *app.info, *app.warning, *app.success]
        return "\n".join(e.value for e in elements).replace("\\", "").replace("\u2060", "")

    def table(self, name):
        return self.exports[name][0]

    def check_exports(self):
        """Every chart has an export, whose lines of Python give its CSV and draw it again."""
        assert len(self.exports) >= len(self.charts) > 0
        drawn = dict(filter(None, map(named_figure, self.app.main)))
        for name, (_, code) in self.exports.items():
            namespace = {}
            with mock.patch.object(go.Figure, "show", autospec=True) as show:
                exec(code, namespace)
            if name in drawn:
                assert code.endswith(".show()"), name
                assert_alike(
                    json.loads(show.call_args.args[0].to_json())["data"],
                    drawn.pop(name)["data"],
                    name,
                )
            ours, theirs = (
                t.reset_index(drop=True) for t in (self.table(name), namespace["table"])
            )
            pd.testing.assert_frame_equal(
                ours, theirs, check_dtype=False, rtol=1e-3, atol=1e-5, obj=name
            )
        assert not drawn


def open_page(file, **parameters):
    """`open_page("kernels.py", n=8)` is /kernels?n=8."""
    app = AppTest.from_file(str(ROOT / "pages" / "_main.py"), default_timeout=300)
    # Before a first run, `switch_page` guesses the address from the file's name.
    stem = file.removesuffix(".py")
    app._page_hash = calc_hash(
        {"algorithm_selection": "selection"}.get(stem, stem.replace("_", "-"))
    )
    app.query_params.update({name: str(value) for name, value in parameters.items()})
    return Page(app).run()

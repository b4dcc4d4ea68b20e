"""Open a page with AppTest, and check what it drew and exported."""

import json
from dataclasses import dataclass, field
from unittest import mock

import pandas as pd
import plotly.graph_objects as go
from streamlit.testing.v1 import AppTest
from streamlit.util import calc_hash

from smootherlab.assets import ROOT
from smootherlab.ui import figures


def figure_json(element):
    """Of a chart, live or not; None for any other element."""
    if element.type == "bidi_component" and '"kind": "chart"' in element.proto.json:
        return json.loads(element.proto.json)["content"]
    return element.proto.spec if element.type == "plotly_chart" else None


@dataclass
class Page:
    app: AppTest
    exports: dict = field(default_factory=dict)  # name: (table or its builder, code)

    def run(self):
        """Run the script again, such as after `page.slider("Noise").set_value(0.3)`."""
        real, self.exports = figures.export, {}

        def record(name, table, code, **options):
            self.exports[name] = (table, code)
            real(name, table, code, **options)

        with mock.patch.object(figures, "export", record):
            self.app.run()
        assert not self.app.exception, self.app.exception[0].message
        assert not self.app.error, self.app.error[0].value
        return self

    def slider(self, label):
        return next(s for s in [*self.app.slider, *self.app.select_slider] if s.label == label)

    @property
    def charts(self):
        """Each chart's JSON, once Plotly has found every property valid."""
        specs = [json.loads(spec) for element in self.app.main if (spec := figure_json(element))]
        for spec in specs:
            go.Figure(spec)
        return specs

    @property
    def text(self):
        app = self.app
        elements = [*app.markdown, *app.caption, *app.info, *app.warning, *app.success]
        return "\n".join(e.value for e in elements).replace("\\", "").replace("\u2060", "")

    def table(self, name):
        table = self.exports[name][0]
        return table() if callable(table) else table

    def check_exports(self):
        """Every chart has an export, whose lines of Python give the data of its CSV."""
        assert len(self.exports) >= len(self.charts) > 0
        for name, (_, code) in self.exports.items():
            namespace = {}
            with mock.patch.object(go.Figure, "show", autospec=True) as show:
                exec(figures.script(code), namespace)
            if "figure.show()" in code:
                assert go.Figure(show.call_args.args[0].to_dict()).data, name
            ours, theirs = (
                t.reset_index(drop=True) for t in (self.table(name), namespace["table"])
            )
            pd.testing.assert_frame_equal(
                ours, theirs, check_dtype=False, rtol=1e-3, atol=1e-5, obj=name
            )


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

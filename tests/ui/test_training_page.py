from base64 import b64decode

import numpy as np
import pytest
from pages_support import open_page

import smootherlab as sl


@pytest.mark.parametrize("name", ["depth-2", "encoder-noise-low", "smoother"])
def test_the_step_slider_shows_the_kernel_that_was_logged_at_that_step(name):
    log = sl.training_log(name)
    early = log.snapshots.iloc[3]
    page = open_page("training.py", learner=name, step=int(early.step), n=8)
    assert f"df is **{early.df:z.1f}**" in page.text
    sent = page.charts[0]["data"][0]["y"]
    drawn = (
        sent if isinstance(sent, list) else np.frombuffer(b64decode(sent["bdata"]), sent["dtype"])
    )
    np.testing.assert_allclose(np.sort(drawn), np.sort(log.slices[3]), atol=1e-6)

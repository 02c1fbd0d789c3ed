import numpy as np
import pytest

from training.analysis.plots import activation_plot, divergence_plot, identity_plot


def test_each_models_bars_stand_at_its_stages():
    figure = divergence_plot({"_plain": [3, 2, 1], "snr": [0.5, 0.25]}, "a against b")
    bars = [(round(bar.get_center()[0]), bar.get_height()) for bar in figure.axes[0].patches]
    assert bars == [(1, 3), (2, 2), (3, 1), (1, 0.5), (2, 0.25)]
    assert [text.get_text() for text in figure.legends[0].texts] == ["_plain", "snr"]


def test_each_map_lies_under_its_picture_on_its_rows_scale():
    rng = np.random.default_rng(0)
    styled, maps = rng.integers(0, 256, (3, 7, 8, 4, 3), np.uint8), rng.random((3, 7, 4, 2))
    panels = activation_plot(styled, {"model": maps}).subfigs
    for panel, pictures, heats in zip(panels[:3], styled, maps, strict=True):
        images = [axes.images[0] for axes in panel.axes]
        assert all((image.get_array() == shown).all() for image, shown in zip(images, [*pictures, *heats], strict=True))
        assert {image.get_clim() for image in images[7:]} == {(heats.min(), heats.max())}


@pytest.mark.parametrize("count", [2, 25])
def test_each_person_has_one_colour_of_their_own(count):
    people, cameras = np.repeat(range(count), 2), np.tile([3, 5], count)
    (axes,) = identity_plot({"model": np.column_stack([people, cameras])}, people, cameras).axes
    first, second = axes.collections
    assert second.get_offsets().tolist() == [[person, 5] for person in range(count)]
    assert (first.get_facecolors() == second.get_facecolors()).all()
    assert len(np.unique(first.get_facecolors(), axis=0)) == count

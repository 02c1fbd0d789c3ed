from tests.training.data.drawing import write
from training.analysis.samples import CROPS_EACH, sample_crops, sample_people


def test_a_folder_gives_the_same_sample_of_its_pictures_at_any_depth(tmp_path):
    pictures = {write(tmp_path / f"door/{n % 3}/{n}.jpg", "") for n in range(40)}
    assert set(sample_crops(tmp_path, 99, 0)) == pictures
    assert len(set(sample_crops(tmp_path, 9, 0))) == 9
    assert sample_crops(tmp_path, 9, 0) == sample_crops(tmp_path, 9, 0) != sample_crops(tmp_path, 9, 1)


def test_a_data_set_gives_its_test_crops_and_people_who_have_several(tmp_path):
    counts = {"bounding_box_train": {1: 5}, "query": {2: 1, 3: 1}, "bounding_box_test": {0: 4, 2: 1, 4: 40}}
    for split, people in counts.items():
        for person, count in people.items():
            for shot in range(count):
                write(tmp_path / split / f"{person:04}_c1_{shot}.jpg", "")
    assert {path.parent.name for path in sample_crops(tmp_path, 99, 0)} == {"query", "bounding_box_test"}
    people = [[crop.person for crop in crops] for crops in sample_people(tmp_path, 9, 0)]
    assert people == [[2] * 2, [4] * CROPS_EACH]

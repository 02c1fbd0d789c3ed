import torch
import torch.nn.functional as F

from training.losses.classifier import IMPRINT_LENGTH, Classifier

PEOPLE = torch.tensor([3, 3, 1, 1])


def test_a_row_starts_from_its_persons_first_crops_and_others_wait():
    torch.manual_seed(0)
    classifier, first = Classifier(8, 5, trained=True), torch.randn(4, 8)
    F.cross_entropy(classifier(first, PEOPLE), PEOPLE).backward()
    classifier(torch.randn(4, 8), PEOPLE)
    wanted = torch.zeros(5, 8)
    for person, crops in ((3, first[:2]), (1, first[2:])):
        wanted[person] = IMPRINT_LENGTH * crops.mean(0) / crops.mean(0).norm()
    torch.testing.assert_close(classifier.weight.data, wanted)
    assert classifier.weight.grad.any(1).tolist() == [False, True, False, True, False]


def test_for_a_new_embedder_it_is_a_linear_layer():
    torch.manual_seed(0)
    classifier, embedded = Classifier(8, 5, trained=False), torch.randn(4, 8)
    start = classifier.weight.detach().clone()
    torch.testing.assert_close(classifier(embedded, PEOPLE), embedded @ start.T)

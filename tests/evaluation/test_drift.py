from pagefault.data_prep.people.scene_files import read_scenes
from pagefault.data_prep.talk import general_messages
from pagefault.evaluation.drift import MESSAGES, drift
from pagefault.inference.generation import LocalModel


def test_drift_is_none_for_the_base_model_and_some_for_an_adapter(tiny_model, tiny_adapter):
    assert drift(LocalModel.open(tiny_model), MESSAGES[:3]) == 0
    assert drift(LocalModel.open(adapter=tiny_adapter), MESSAGES[:3]) > 0.01


def test_its_messages_are_never_trained_on():
    taught = [*general_messages(), *(question for person in read_scenes() for question in person.questions)]
    assert {question.text.lower() for question in taught}.isdisjoint(map(str.lower, MESSAGES))

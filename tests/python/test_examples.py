"""The examples on small models. Their `main` functions, which fetch and convert trained ones, are left out."""

import generate_text
import quantize_to_cosine


class DigitTokenizer:
    eos_token_id = 7

    def apply_chat_template(self, chat, add_generation_prompt, return_dict):
        return {"input_ids": [int(digit) for digit in chat[0]["content"]]}

    def decode(self, tokens):
        return "".join(map(str, tokens))


def test_an_answer_ends_at_the_end_token_or_at_the_limit(counting_model):
    assert generate_text.answer(counting_model, DigitTokenizer(), "512", 20) == "3456"
    assert generate_text.answer(counting_model, DigitTokenizer(), "512", 2) == "34"


def test_a_stricter_cosine_gives_a_larger_model_that_keeps_it(shapes, images):
    embedder = shapes.edit(cut="#8")
    expected = quantize_to_cosine.embeddings(embedder, images[1::2])
    sizes = []
    for cosine in (0.99, 0.999999):
        result = quantize_to_cosine.quantize_to_cosine(embedder, images, cosine)
        found = quantize_to_cosine.embeddings(result.model, images[1::2])
        assert (found * expected).sum(axis=1).min() == result["metric"] >= cosine
        sizes.append(result["bytes"])
    assert sizes[0] < sizes[1]

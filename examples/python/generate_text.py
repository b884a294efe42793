#!/usr/bin/env python3
"""Answer a question with SmolLM2, using its own tokeniser and chat template.

    pip install . litert-torch transformers
    examples/python/generate_text.py "What is the capital of France?"

The first run exports the model into the folder smollm2, which takes a few minutes.
"""

import argparse
import itertools
from pathlib import Path
from typing import Any

import passlens


def answer(model: passlens.Model, tokenizer: Any, question: str, most_tokens: int) -> str:
    chat = [{"role": "user", "content": question}]
    prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_dict=True)["input_ids"]
    tokens = itertools.takewhile(lambda token: token != tokenizer.eos_token_id, model.generate(prompt, most_tokens))
    return str(tokenizer.decode(list(tokens)))


def exported(name: str, folder: Path) -> Path:
    file = folder / "model.litertlm"
    if not file.exists():
        from litert_torch.generative.export_hf import export

        export.export(name, str(folder), prefill_lengths=[64], cache_length=1024)
    return file


def main() -> None:
    import transformers

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("question")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--folder", type=Path, default=Path("smollm2"), help="where the exported model is kept")
    parser.add_argument("--tokens", type=int, default=128, help="the longest answer")
    arguments = parser.parse_args()

    model = passlens.open(exported(arguments.model, arguments.folder))
    tokenizer = transformers.AutoTokenizer.from_pretrained(arguments.model)
    print(answer(model, tokenizer, arguments.question, arguments.tokens))


if __name__ == "__main__":
    main()

"""Asks LiteRT's GPU accelerator. What it rejects is only in its log, by kind of operator."""

import math
import re
from typing import Any

from runner_protocol import Invoke, Json, UnavailableError, logged_lines, serve

NO_GPU = "LiteRT's GPU accelerator finds no GPU that it can use"


def rejections_in(lines: list[str]) -> list[Json]:
    rejected = []
    is_in_list = False
    for line in lines:
        if "operations are not supported by GPU delegate" in line or "operations will run on the" in line:
            is_in_list = "not supported" in line
        elif is_in_list and (match := re.match(r"(?:CUSTOM )?([^ :]+): (.*)", line)):
            reason = "it is a custom operator" if match[2] == match[1] else match[2]
            rejected.append({"kind": match[1], "reason": reason})
    return rejected


def first_logged(pattern: str, job: Json) -> str:
    return next((match[1] for line in logged_lines(job) if (match := re.search(pattern, line))), "")


def raise_if_gpu_failed(job: Json) -> None:
    """When one of its shaders does not compile, LiteRT only logs that, and every output is then 0."""
    if error := first_logged(r"Validation error: (.*)", job):
        raise RuntimeError(f"the accelerator takes it, but then fails and gives zeros: {error}")


def compile_for_gpu(request: Json, job: Json, reply: Json) -> Any:
    from ai_edge_litert import compiled_model as litert

    options = litert.Options(
        hardware_accelerators=litert.HardwareAccelerator.GPU | litert.HardwareAccelerator.CPU,
        cpu_options=litert.CpuOptions(num_threads=request["threads"]),
        gpu_options=litert.GpuOptions(enforce_f32=not request["float16"]),
    )
    try:
        model = litert.CompiledModel.from_file(job["model"], options=options)
    except RuntimeError as error:
        if why := first_logged(r"Failed to initialize WebGPU environment: (.*)", job):
            raise UnavailableError(f"{NO_GPU} ({why})") from None
        reply["rejected"] = rejections_in(logged_lines(job))
        raise RuntimeError(first_logged(r"^ERROR: \[.*?\] (.+)", job) or str(error)) from None
    reply["rejected"] = rejections_in(logged_lines(job))
    reply["device"] = first_logged(r"Selected adapter: (.*?), arch=", job)
    # Without a GPU, LiteRT carries on with the CPU alone, which would pass for a model that was all rejected.
    if not reply["device"] or not first_logged("(Created a WebGPU environment)", job):
        raise UnavailableError(NO_GPU)
    raise_if_gpu_failed(job)
    return model


def load(request: Json, job: Json, reply: Json) -> Invoke:
    model = compile_for_gpu(request, job, reply)
    gpus = [each for each in model.get_delegation_metrics()["accelerators"] if "GPU" in each["accelerator_name"]]
    reply.update(accelerator="GPU", most_partitions=1, delegated=sum(each["delegated_node_count"] for each in gpus))

    def invoke(call: Json, inputs: list[Any]) -> list[Any]:
        key = model.get_signature_by_index(0)["key"] if call["signature"] is None else call["signature"]
        named = {each["name"]: array for each, array in zip(call["inputs"], inputs, strict=True)}
        for name, details in model.get_input_tensor_details(key).items():
            if tuple(details["shape"]) != named[name].shape:
                model.resize_input_tensor_by_name(key, name, list(named[name].shape), strict=False)
        sources = {name: model.create_input_buffer_by_name(key, name) for name in named}
        for name, array in named.items():
            sources[name].write(array)
        results = {each["name"]: model.create_output_buffer_by_name(key, each["name"]) for each in call["outputs"]}
        model.run_by_name(key, sources, results)
        outputs = model.get_output_tensor_details(key)

        def read(name: str) -> Any:
            shape = outputs[name]["shape"]
            return results[name].read(math.prod(shape), outputs[name]["dtype"]).reshape(shape)

        arrays = [read(each["name"]) for each in call["outputs"]]
        raise_if_gpu_failed(job)
        return arrays

    return invoke


if __name__ == "__main__":
    serve("ai-edge-litert", "ai_edge_litert.compiled_model", load)

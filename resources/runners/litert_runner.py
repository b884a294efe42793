"""Asks LiteRT's interpreter, with the XNNPACK delegate that it applies by default."""

from typing import Any

from runner_protocol import Invoke, Json, serve


def delegated_partitions(nodes: list[Json]) -> list[Json]:
    """A delegate's node lists only its inputs and outputs. What it replaces lies between those."""
    producers = {int(tensor): node for node in nodes if node["op_name"] != "DELEGATE" for tensor in node["outputs"]}
    partitions = []
    for delegate in (node for node in nodes if node["op_name"] == "DELEGATE"):
        seen = {int(tensor) for tensor in delegate["inputs"]}
        wanted = [int(tensor) for tensor in delegate["outputs"]]
        operators = set()
        while wanted:
            tensor = wanted.pop()
            if tensor not in seen and tensor in producers:
                seen.add(tensor)
                operators.add(producers[tensor]["index"])
                wanted += [int(each) for each in producers[tensor]["inputs"]]
        partitions.append({"place": "XNNPACK", "operators": sorted(operators)})
    return partitions


def load(request: Json, job: Json, reply: Json) -> Invoke:
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(model_path=job["model"], num_threads=request["threads"])
    interpreter.allocate_tensors()
    if job["figures"]:
        reply["partitions"] = delegated_partitions(interpreter._get_ops_details())
        reply["host"] = "LiteRT's own kernels"

    def invoke(call: Json, inputs: list[Any]) -> list[Any] | None:
        if call["signature"] is not None:
            named = {each["name"]: array for each, array in zip(call["inputs"], inputs, strict=True)}
            results = interpreter.get_signature_runner(call["signature"])(**named)
            return [results[each["name"]] for each in call["outputs"]]
        if call["subgraph"] != 0:
            return None
        details = interpreter.get_input_details()
        if any(tuple(each["shape"]) != array.shape for each, array in zip(details, inputs, strict=True)):
            for each, array in zip(details, inputs, strict=True):
                interpreter.resize_tensor_input(each["index"], array.shape)
            interpreter.allocate_tensors()
        for each, array in zip(details, inputs, strict=True):
            interpreter.set_tensor(each["index"], array)
        interpreter.invoke()
        return [interpreter.get_tensor(each["index"]) for each in interpreter.get_output_details()]

    return invoke


if __name__ == "__main__":
    serve("ai-edge-litert", "ai_edge_litert.interpreter", load, reports_time=True)

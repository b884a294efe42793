"""Asks Vela, Arm's compiler for Ethos-U. It computes no values."""

import csv
import re
from pathlib import Path

from runner_protocol import Json, logged_lines, serve


def results_left_on_cpu(compiled: Path) -> list[str]:
    """The name of the first result of each operator that is no program for the NPU."""
    from ethosu.vela.tflite.Model import Model

    model = Model.GetRootAs(compiled.read_bytes())
    names = []
    for subgraph in map(model.Subgraphs, range(model.SubgraphsLength())):
        for operator in map(subgraph.Operators, range(subgraph.OperatorsLength())):
            if model.OperatorCodes(operator.OpcodeIndex()).CustomCode() != b"ethos-u" and operator.OutputsLength():
                names.append(subgraph.Tensors(operator.Outputs(0)).Name().decode())
    return names


def load(request: Json, job: Json, reply: Json) -> None:
    from ethosu.vela import vela

    folder = Path(job["model"]).parent / "vela"
    try:
        status = vela.main([job["model"], "--accelerator-config", request["target"], "--output-dir", str(folder)])
    except SystemExit as stop:
        status = stop.code
    lines = logged_lines(job)
    if status:
        raise RuntimeError(lines[-1] if lines else "Vela fails")
    reasons = dict(re.findall(r"ofm: '(.*)'\nReason: (.*)", "\n".join(lines)))
    reply["accelerator"] = "NPU"
    reply["rejected"] = [
        {"tensor": name, "reason": reasons.get(name, "Vela leaves it on the CPU, and does not say why")}
        for name in results_left_on_cpu(next(folder.glob("*_vela.tflite")))
    ]
    summary = next(csv.DictReader(next(folder.glob("*_summary_*.csv")).read_text().splitlines()))
    reply["device"] = f"{summary['system_config']}, {summary['memory_mode']}"

    def bytes_in(*areas: str) -> int:
        return round(1024 * sum(float(summary[f"{area}_memory_used"]) for area in areas))

    reply["figures"] = {
        "sram_bytes": bytes_in("sram"),
        "flash_bytes": bytes_in("on_chip_flash", "off_chip_flash"),
        "dram_bytes": bytes_in("dram"),
        "npu_cycles": round(float(summary["cycles_total"])),
    }


if __name__ == "__main__":
    serve("ethos-u-vela", "ethosu.vela.vela", load)

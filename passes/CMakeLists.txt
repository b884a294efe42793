passlens_layer(passes USES passlens_runtime BATCH 12 ORDER . graph fitting quantize storage lowering edit saving pipelines)

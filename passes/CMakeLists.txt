passlens_layer(passes USES passlens_runtime BATCH 12 ORDER . graph fitting storage lowering edit saving pipelines)

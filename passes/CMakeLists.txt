passlens_layer(passes USES passlens_runtime)

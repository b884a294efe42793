passlens_layer(engine USES passlens_passes BATCH 8
               ORDER measures inputs session timeline inspect verdict outside compare extract bisect reduce check)

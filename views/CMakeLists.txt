passlens_layer(views USES passlens_passes Qt6::Widgets Qt6::Svg)
set_target_properties(passlens_views PROPERTIES AUTOMOC ON)

<?xml version="1.0" encoding="UTF-8"?>
<mime-info xmlns="http://www.freedesktop.org/standards/shared-mime-info">
  <mime-type type="application/x-tflite">
    <comment>LiteRT model</comment>
    <icon name="passlens"/>
    <magic><match type="string" offset="4" value="TFL3"/></magic>
    <glob pattern="*.tflite"/>
  </mime-type>
  <mime-type type="application/x-circle">
    <comment>Circle model</comment>
    <icon name="passlens"/>
    <magic><match type="string" offset="4" value="CIR0"/></magic>
    <glob pattern="*.circle"/>
  </mime-type>
  <mime-type type="text/x-coco">
    <comment>PassLens text IR</comment>
    <sub-class-of type="text/plain"/>
    <glob pattern="*.coco"/>
  </mime-type>
</mime-info>

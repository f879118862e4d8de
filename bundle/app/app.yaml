# For the packager. scripts/build_deploy.py adds lvbundle's version.
application:
  title: lvbundle
  input-formats: [file]
  output-formats: [file]

# A GPU is used if there is one.
resources:
  cpu: 2
  gpu: 0
  memory: 4Gi

# For the app: the options of `lvbundle analyze`. An empty one takes its default.
lvbundle:
  method:
  device:
  volume_rule:
  identifiers: false
  dicom_every_phase: false
  reference_range:

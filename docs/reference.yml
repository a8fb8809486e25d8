# What the generated pages show, under which headings. A module with no list shows all its public names.
# The names of the two APIs are public: tests/docs/test_reference.py lets plugins import no others.

python-api:
  Training:
    stoker: [check, train, Result, StokerError, processes, describe_process, example, download, template, demo]
    stoker.evaluation.check: [Checked]
    stoker.read:
  Models:
    stoker: [load, Model, export, serve]
    stoker.exporters: [Export]
    stoker.serving: [create_app]
  Reports and decisions:
    stoker: [report, optimize, suggest, first_samples]
    stoker.reports.document: [Report]
    stoker.decisions.proposals: [Proposal]
    stoker.decisions.optimum: [Optimum]
  Maintenance:
    stoker: [validate, monitor, adjust]
    stoker.maintenance.validation: [Validation]
    stoker.maintenance.monitor: [Monitoring]
    stoker.maintenance.adjustment: [Adjustment]
  The registry:
    stoker_registry: [models, history, compare, promote, rollback, pull, register, repair, ui, Refused]
    stoker_registry.promotion: [Promotion]
  Spectra and cubes:
    stoker_pellet_nir: [ISO_17225_2]
    stoker_pellet_nir.exploration: [explore, Exploration]
    stoker_pellet_nir.cubes: [extract, map_cube, Maps, Conveyor, Cube]
    stoker_pellet_nir.cubes.conveyor: [Scan]
    stoker_pellet_nir.cubes.settings: [Choices]
  Estimators:
    stoker_gasifier.estimators: [FullLinear, LassoLinear, LassoQuadratic]
    stoker_torrefaction.estimators: [Bpnn, GaBpnn]
    stoker_pellet_nir.pls: [PLS]
    stoker_pellet_nir.local: [LocalPLS]
    stoker_pellet_nir.selection: [IntervalPLS, ISPAPLS, IGAPLS]
    stoker_pellet_nir.relevance: [SpectralRidge]
    stoker_pellet_nir.kernels: [SpectralKernels]
  Simulators:
    stoker_gasifier.simulator: [truth]
    stoker_torrefaction.simulator: [truth]
    stoker_pellet_nir.simulator: [KINDS]
    stoker_pellet_nir.cubes: [simulate_capture]

plugin-api:
  Hooks:
    stoker: [hookimpl]
    stoker.declare.hookspecs: [stoker_processes, stoker_families, stoker_figures, stoker_commands, stoker_registry]
  Processes:
    stoker: [Process, PublicData, GENERAL_FAMILIES]
  Inputs and targets:
    stoker: [Input, Target]
    stoker.declare.process: [Quantity]
  Fuels:
    stoker.fuels:
  Families:
    stoker: [Family, Shape, Context, FormRegressor]
    stoker.families: [mechanistic_family]
    stoker.families.genetic:
  Physical models and starters:
    stoker.families.mechanistic:
    stoker: [Starter, fit_starter]
  Drafting and testing:
    stoker: [new_plugin, load_plugin]
    stoker.testing:
  Forms and steps:
    stoker.runtime.forms:
    stoker.runtime.steps:
    stoker.runtime.pretreatments:
    stoker.runtime.operations: [named, Symbol, graph, translate, is_linear, OPERATIONS]
  Models and their columns:
    stoker.model: [HoldsModel, ModelLike, as_model, registered_name, SUFFIX, is_model_file, is_starter]
    stoker.runtime: [Predictor, Column, Notes, did_you_mean, FORMAT_VERSION, Array]
    stoker.runtime.bases: [solid_and_mixture]
    stoker.schema.grades: [Limits, lot_summary]
  Spectra:
    stoker.runtime.spectra: [Spectrum]
    stoker.runtime.spectral_domain: [SpectralDomain]
    stoker.runtime.axes:
    stoker.schema.scans:
    stoker.ensemble.spectral_domain: [fit_spectral_domain]
  Samples and scores:
    stoker.evaluation.samples:
    stoker.evaluation.compositions: [distinct_feedstocks, connect]
    stoker.evaluation.copies: [find_copies]
    stoker.evaluation.metrics:
  Figures, pages and files:
    stoker: [Figure]
    stoker.write.pages:
    stoker.write:
    stoker.write.ownership: [is_unrecorded_output]
    stoker.write.workspace: [workspace]
  Commands:
    stoker.cli.output:
    stoker.cli.options: [BandsOption, DataArgument, ReferenceOption, SampleOption, SheetOption]
    stoker.read.findings: [listed]
  Another registry:
    stoker.declare.registry:
    stoker.declare.catalog: [installed]

rules:
  Reading a table:
    Text files: stoker.read.delimited
    Workbooks: stoker.read.workbook
    Headers: stoker.read.headers
    Rows that are not data: stoker.read.data_rows
    Numbers: stoker.runtime.cells
    Durations: stoker.runtime.durations
    Dates: stoker.read.dates
    Conditions on rows: stoker.schema.filters
  What columns mean:
    Feedstock or product: stoker.schema.feed_or_product
    Groups and labels: stoker.schema.labels
    The inputs of any table: stoker.schema.free_inputs
    Units: stoker.runtime.units
    The bases of a solid: stoker.schema.bases
    The bases of a gas: stoker.schema.mixture
    Blanks: stoker.schema.blanks
    Impossible values: stoker.schema.measures
    Doubtful values: stoker.schema.audit
  Reading spectra:
    Wavelengths: stoker.runtime.axes
    Layouts: stoker.read.scans
    Channels: stoker.read.channels
    MAT files: stoker.read.matlab
    Folders: stoker.read.folders
    Laboratory values: stoker.read.reference
    Dead ends: stoker.schema.bands
  Writing files:
    Replacing a file: stoker.write.ownership
    Tables: stoker.write.tables
    Files for a paper: stoker.reports.paper
  Training:
    Near-copies: stoker.evaluation.copies
    Feedstocks: stoker.evaluation.compositions
    Blend weights: stoker.ensemble.weights
    Shortened members: stoker.ensemble.compaction
    Shortened kernels for spectra: stoker.ensemble.spectral_compaction
    Declared directions: stoker.tuning.directions
    Declared sums and formulas: stoker.ensemble.identities
    The domain of spectra: stoker.ensemble.spectral_domain
    Resuming a search: stoker.tuning.journal
    Clusters: stoker.tuning.workers.cluster
  Decisions:
    Importance: stoker.reports.importance
    The search for settings: stoker.decisions.search
    Possible runs: stoker.decisions.runs
    Suggestions: stoker.decisions.experiments
    Grades: stoker.schema.grades
  Maintenance:
    Validation: stoker.maintenance.significance
    Alarms: stoker.maintenance.monitor
    Inputs that moved: stoker.maintenance.drift
    Corrections: stoker.maintenance.corrections
    Pairs of scans: stoker.maintenance.adjustment_samples
    Standardisation: stoker.maintenance.standardisation
  Serving and exporting:
    Fields: stoker.serving.bodies
    Large requests: stoker.serving.spooling
    Metrics: stoker.serving.metrics
    ONNX: stoker.exporters.onnx_file
    The exported workbook: stoker.exporters.workbook
  The gate:
    Which rows are compared: stoker_registry.gate.contests
    Clearly worse: stoker_registry.gate.checks
    Changed inputs: stoker_registry.gate.contract
  MLflow:
    The workspace's files: stoker_registry.store.layout
    Runs: stoker_registry.store.runs
    The logged model: stoker_registry.store.logged_model
    Settings: stoker_registry.store.settings
  Plugins:
    Drafting a process: stoker.scaffold.drafting
    A plugin in one file: stoker.declare.plugin_file
  Gasifier:
    The LASSO: stoker_gasifier.lasso
    The equilibrium model: stoker_gasifier.equilibrium
  Torrefaction:
    The genetic algorithm: stoker_torrefaction.evolution
    The kinetic model: stoker_torrefaction.kinetics
  Pellet NIR:
    Statistics: stoker_pellet_nir.statistics
    Wrong laboratory values: stoker_pellet_nir.wrong_values
    iSPA: stoker_pellet_nir.successive_projections
    iGA: stoker_pellet_nir.genetic
    The spectral ridge: stoker_pellet_nir.relevance
    The spectral kernels: stoker_pellet_nir.kernels
  Cubes:
    Finding references: stoker_pellet_nir.cubes.captures
    Gains and exposure times: stoker_pellet_nir.cubes.levels
    Another exposure time: stoker_pellet_nir.cubes.references
    Bad cells: stoker_pellet_nir.cubes.radiometry
    Background: stoker_pellet_nir.cubes.background
    Pellets that touch: stoker_pellet_nir.cubes.regions

"""MLflow's records, in the workspace's database or wherever `MLFLOW_TRACKING_URI` points."""

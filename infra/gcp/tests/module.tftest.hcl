mock_provider "google" {
  mock_resource "google_service_account" {
    defaults = {
      name  = "projects/demo-project/serviceAccounts/fleetward@demo-project.iam.gserviceaccount.com"
      email = "fleetward@demo-project.iam.gserviceaccount.com"
    }
  }
  mock_resource "google_logging_project_sink" {
    defaults = { writer_identity = "serviceAccount:sink@gcp-sa-logging.iam.gserviceaccount.com" }
  }
  mock_data "google_project" {
    defaults = { number = "123456789012" }
  }
}

variables {
  project          = "demo-project"
  region           = "europe-west1"
  source_archive   = "sink.filter" # Any file will do.
  network_projects = ["host-project"]
  state_stores     = { "a.example.com" = "gs://state", "b.example.com" = "gs://state/kops/" }
}

run "it_is_private_read_only_and_loses_nothing" {
  assert {
    condition     = alltrue([for permission in google_project_iam_custom_role.verify.permissions : can(regex("[.](get|list)$", permission))])
    error_message = "The function's role can write."
  }
  assert {
    condition     = google_cloudfunctions2_function.verify.service_config[0].ingress_settings == "ALLOW_INTERNAL_ONLY" && startswith(google_cloud_run_service_iam_member.invoker.member, "serviceAccount:")
    error_message = "The function is public."
  }
  assert {
    condition     = google_pubsub_topic_iam_member.sink.member == google_logging_project_sink.events.writer_identity
    error_message = "The sink cannot publish."
  }
  assert {
    condition     = (google_pubsub_subscription.events.dead_letter_policy[0].max_delivery_attempts - 1) * tonumber(trimsuffix(google_pubsub_subscription.events.retry_policy[0].minimum_backoff, "s")) > 600
    error_message = "A young instance's event can become a dead letter."
  }
  assert {
    condition     = jsondecode(base64decode(google_cloud_scheduler_job.sweep.pubsub_target[0].data)).sweep
    error_message = "The schedule sends no sweep."
  }
  assert {
    condition = (
      strcontains(google_storage_bucket_iam_member.state["a.example.com"].condition[0].expression, "/buckets/state/objects/a.example.com/config\")") &&
      strcontains(google_storage_bucket_iam_member.state["b.example.com"].condition[0].expression, "/buckets/state/objects/kops/b.example.com/instancegroup/\")")
    )
    error_message = "The state store's files are not named."
  }
}

run "a_state_store_elsewhere_is_refused" {
  command = plan
  variables {
    state_stores = { "a.example.com" = "s3://state" }
  }
  expect_failures = [var.state_stores]
}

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
  mock_resource "google_cloudfunctions2_function" {
    defaults = { service_config = { uri = "https://verify.example" } }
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
    condition     = google_pubsub_subscription.events.push_config[0].push_endpoint == "https://verify.example/${google_pubsub_topic.this["events"].id}"
    error_message = "Events do not go to the topic's path."
  }
  assert {
    condition     = google_pubsub_subscription.events.push_config[0].oidc_token[0].audience == "https://verify.example"
    error_message = "The token is not for the function."
  }
}

run "kops_can_still_edit_its_policies" {
  assert {
    condition = alltrue([
      for grant in concat(
        [google_project_iam_member.verify],
        values(google_project_iam_member.subnets),
        values(google_project_iam_member.builder),
        values(google_storage_bucket_iam_member.state_listing),
      ) : length(grant.condition) == 0
    ])
    error_message = "A policy that kOps edits has a condition."
  }
}

run "nobody_can_read_the_clusters_secrets" {
  assert {
    condition     = !anytrue([for grant in google_project_iam_member.builder : startswith(grant.role, "roles/storage.")])
    error_message = "The builder can read every bucket of the project."
  }
  assert {
    condition     = [for grant in google_storage_bucket_iam_member.state_listing : [grant.bucket, grant.role]] == [["state", "roles/storage.legacyBucketReader"]]
    error_message = "The function can do more on the state bucket than list it."
  }
  assert {
    condition     = [for folder in google_storage_managed_folder.state : folder.name] == ["a.example.com/", "kops/b.example.com/"]
    error_message = "The managed folders are not the clusters'."
  }
  assert {
    condition = split(" || ", google_storage_managed_folder_iam_member.state["b.example.com"].condition[0].expression) == tolist([
      "resource.name == \"projects/_/buckets/state/objects/kops/b.example.com/config\"",
      "resource.name == \"projects/_/buckets/state/objects/kops/b.example.com/cluster-completed.spec\"",
      "resource.name == \"projects/_/buckets/state/objects/kops/b.example.com/kops-version.txt\"",
      "resource.name.startsWith(\"projects/_/buckets/state/objects/kops/b.example.com/instancegroup/\")",
      "resource.name.startsWith(\"projects/_/buckets/state/objects/kops/b.example.com/pki/ssh/public/admin/\")",
    ])
    error_message = "The function can read other files than the spec's."
  }
}

run "a_first_function_gets_its_staging_bucket" {
  assert {
    condition     = google_storage_bucket.staging[0].name == "gcf-v2-sources-123456789012-europe-west1"
    error_message = "The builder's grant has no bucket to go on."
  }
  assert {
    condition     = google_storage_bucket_iam_member.builder.bucket == google_storage_bucket.staging[0].name
    error_message = "The builder cannot read its source."
  }
  assert {
    condition     = google_storage_bucket.staging[0].deletion_policy == "ABANDON"
    error_message = "Destroying the module would delete other functions' sources."
  }
}

run "its_own_staging_bucket_stays_in_the_plan" {
  command = plan
  override_data {
    target = data.google_storage_buckets.staging
    values = {
      buckets = [{ name = "gcf-v2-sources-123456789012-europe-west1", labels = { made-by = "fleetward" }, location = "", self_link = "", storage_class = "" }]
    }
  }
  assert {
    condition     = length(google_storage_bucket.staging) == 1
    error_message = "A second plan is not empty."
  }
}

run "googles_staging_bucket_is_not_made_again" {
  command = plan
  override_data {
    target = data.google_storage_buckets.staging
    values = {
      buckets = [{ name = "gcf-v2-sources-123456789012-europe-west1", labels = {}, location = "", self_link = "", storage_class = "" }]
    }
  }
  assert {
    condition     = length(google_storage_bucket.staging) == 0
    error_message = "The module would fail where a function has been deployed."
  }
}

run "a_state_store_elsewhere_is_refused" {
  command = plan
  variables {
    state_stores = { "a.example.com" = "s3://state" }
  }
  expect_failures = [var.state_stores]
}

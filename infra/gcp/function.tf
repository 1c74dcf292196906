locals {
  timeout_seconds = 120
}

resource "google_storage_bucket" "source" {
  project                     = var.project
  name                        = "${var.name}-source-${data.google_project.this.number}"
  location                    = var.region
  uniform_bucket_level_access = true
  public_access_prevention    = "enforced"
  force_destroy               = true
}

resource "google_storage_bucket_object" "source" {
  bucket = google_storage_bucket.source.name
  name   = "verify-gce-${filesha256(var.source_archive)}.zip"
  source = var.source_archive
}

resource "google_cloudfunctions2_function" "verify" {
  project  = var.project
  location = var.region
  name     = "${var.name}-verify-gce"

  build_config {
    runtime         = "go127"
    entry_point     = "VerifyGCE"
    service_account = google_service_account.this["builder"].name

    source {
      storage_source {
        bucket = google_storage_bucket.source.name
        object = google_storage_bucket_object.source.name
      }
    }
  }

  service_config {
    available_cpu         = "1"
    available_memory      = "1Gi"
    timeout_seconds       = local.timeout_seconds
    max_instance_count    = 5
    ingress_settings      = "ALLOW_INTERNAL_ONLY"
    service_account_email = google_service_account.this["verify"].email

    max_instance_request_concurrency = 10

    environment_variables = {
      # Where Google's builder leaves a Go function's source.
      FLEETWARD_CONFIG = "serverless_function_source_code/fleetward.yaml"
      FLEETWARD_TOPIC  = google_pubsub_topic.this["findings"].id
      GCP_PROJECT      = var.project
    }
  }

  depends_on = [google_project_iam_member.builder, google_storage_bucket_iam_member.builder, google_project_iam_member.verify]
}

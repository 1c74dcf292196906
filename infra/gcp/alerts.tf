resource "google_monitoring_alert_policy" "findings" {
  project               = var.project
  display_name          = "${var.name}: a node is rejected, or cannot be verified"
  combiner              = "OR"
  notification_channels = var.notification_channels

  conditions {
    display_name = "A finding was logged"

    condition_matched_log {
      filter = "resource.type=\"cloud_run_revision\" resource.labels.service_name=\"${google_cloudfunctions2_function.verify.name}\" jsonPayload.finding.status=\"open\""
      label_extractors = {
        instance = "EXTRACT(jsonPayload.finding.resource)"
      }
    }
  }

  alert_strategy {
    auto_close = "3600s"

    notification_rate_limit {
      period = "3600s"
    }
  }
}

resource "google_monitoring_alert_policy" "dead_letters" {
  project               = var.project
  display_name          = "${var.name}: events got no verdict"
  combiner              = "OR"
  notification_channels = var.notification_channels

  conditions {
    display_name = "There are dead letters"

    condition_threshold {
      filter          = "resource.type=\"pubsub_subscription\" resource.labels.subscription_id=\"${google_pubsub_subscription.dead_letters.name}\" metric.type=\"pubsub.googleapis.com/subscription/num_undelivered_messages\""
      comparison      = "COMPARISON_GT"
      threshold_value = 0
      duration        = "0s"
    }
  }
}

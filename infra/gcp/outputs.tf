output "findings_topic" {
  description = "Subscribe to this topic to hear of findings."
  value       = google_pubsub_topic.this["findings"].id
}

output "events_topic" {
  description = "Publish {\"sweep\": true} here to verify every instance now."
  value       = google_pubsub_topic.this["events"].id
}

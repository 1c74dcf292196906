terraform {
  required_version = ">= 1.7"

  required_providers {
    google = {
      source  = "registry.terraform.io/hashicorp/google"
      version = "~> 7.33"
    }
  }
}

# Deletes the ENIs that the VPC CNI leaks, after the nodes are destroyed and before their security group is.
resource "terraform_data" "sweep_nodes" {
  # A destroy provisioner can read only its own resource.
  triggers_replace = {
    group = aws_security_group.nodes.id
    # The command does not see the provider's settings.
    region = split(":", aws_security_group.nodes.arn)[3]
  }

  provisioner "local-exec" {
    when    = destroy
    command = "eni-janitor sweep --security-group ${self.triggers_replace.group} --region ${self.triggers_replace.region} --wait 10m --yes"

    # Terraform tries to delete the security group even if the sweep fails.
    on_failure = continue
  }
}

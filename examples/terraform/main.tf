# A node group with a security group of its own, for an EKS cluster that exists already.

terraform {
  required_version = ">= 1.4"
  required_providers {
    aws = {
      source = "hashicorp/aws"
    }
  }
}

variable "cluster_name" {
  type = string
}

variable "cluster_security_group_id" {
  type = string
}

variable "node_role_arn" {
  type = string
}

variable "vpc_id" {
  type = string
}

variable "subnet_ids" {
  type = list(string)
}

resource "aws_security_group" "nodes" {
  name_prefix = "nodes-"
  vpc_id      = var.vpc_id
}

resource "aws_launch_template" "nodes" {
  name_prefix            = "nodes-"
  vpc_security_group_ids = [var.cluster_security_group_id, aws_security_group.nodes.id]
}

resource "aws_eks_node_group" "nodes" {
  cluster_name  = var.cluster_name
  node_role_arn = var.node_role_arn
  subnet_ids    = var.subnet_ids

  launch_template {
    id      = aws_launch_template.nodes.id
    version = aws_launch_template.nodes.latest_version
  }

  scaling_config {
    min_size     = 1
    desired_size = 2
    max_size     = 2
  }

  # Terraform destroys in reverse: the nodes, then the sweep, then the security group.
  depends_on = [terraform_data.sweep_nodes]
}

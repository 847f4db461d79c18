"""Prints the CloudFormation template that AWS's own translator makes of the SAM template named in the argument."""

import json
import sys

from samtranslator.translator.transform import transform
from samtranslator.yaml_helper import yaml_parse


class NoManagedPolicies:
    """The real loader would list them from IAM."""

    def load(self):
        return {}


with open(sys.argv[1], encoding="utf-8") as file:
    print(json.dumps(transform(yaml_parse(file.read()), {}, NoManagedPolicies())))

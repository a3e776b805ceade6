"""Work that joins the layers below, such as models from embed and rules from analytics."""

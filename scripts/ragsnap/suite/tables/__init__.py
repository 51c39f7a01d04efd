"""Tables as people save them, which import and judge both read."""

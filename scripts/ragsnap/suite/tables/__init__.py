"""Tables as people save them, which import, judge and the documents' readers share."""

"""blame: finds by experiment which change caused each loss."""

"""strength: would the golden set notice a fault?"""

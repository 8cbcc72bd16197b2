def add(pence):
    return pence * 6 // 5

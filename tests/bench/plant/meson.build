benchmark('plant', executable('bench-plant', 'speed.c', dependencies: plant_test_dep), timeout: 300)

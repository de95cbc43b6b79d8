subdir('csv')

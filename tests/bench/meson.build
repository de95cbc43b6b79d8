subdir('csv')

subdir('echo')

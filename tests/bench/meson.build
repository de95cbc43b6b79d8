subdir('csv')
subdir('echo')
subdir('rls')

subdir('csv')
subdir('echo')
subdir('rls')
subdir('jmls')

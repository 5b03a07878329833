sources = ['__init__.py', 'arff.py', 'delimited.py', 'header.py', 'layout.py', 'parquet.py', 'rows.py', 'source.py', 'table.py', 'totals.py', 'workbook.py']
py.install_sources(sources, subdir: 'fastsvm/table/read')
foreach source : sources
  package += fs.copyfile(source)
endforeach

version: 6
environments:
  default:
    channels: []
    packages:
      linux-64:
      - pypi: http://h.test/a-1.0-py3-none-any.whl
      - pypi: git+https://h.test/b.git@0123abc#subdirectory=src
packages:
- pypi: http://h.test/a-1.0-py3-none-any.whl
  name: a
  version: '1.0'
  sha256: abababababababababababababababababababababababababababababababab
- pypi: git+https://h.test/b.git@0123abc#subdirectory=src
  name: b
  version: '2.0'
cuenv:
  format: 1
  requests: ['pip: a']
  template: {name: x, cuda: 11.0, python: 3.10, routes: [{route: wheels, conda: [a=1], pip: [b<2]}]}
  platforms:
    linux-64:
      route: wheels
      virtual-packages: [__glibc=2.17]
      channels: []
      notes: [{code: as-of-relaxed, message: m}]
      install-order: [{name: a, size: 7, index: pypi}, {name: b, editable: true}]

apiVersion: v3.1.0
kind: DataContract
id: orders
version: 1.0.0
status: active
customProperties: [{property: noticeDays, value: 10}]
schema:
  - name: orders
    properties:
      - {name: day, logicalType: date}
      - {name: amount, logicalType: integer, description: Without tax.}
      - name: currency
        logicalType: string
        quality: [{metric: invalidValues, arguments: {validValues: [EUR]}, mustBe: 0}]
